// Tells native code that runs without the GIL which Python line and scope it was called from.
#pragma once

#include <cstdint>

namespace opprof::python {

// These need the GIL.
void become_embedder();

// Lines are known only between these two.
void watch_code_objects();
void unwatch_code_objects();

// While code objects are watched, this changes whenever the one at `code` is freed. It needs no GIL.
uint32_t count_code_deaths(const void* code);
// The same for any code at all.
uint32_t count_code_deaths();

}  // namespace opprof::python
