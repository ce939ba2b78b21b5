// Tells native code that runs without the GIL which Python line and scope it was called from.
#pragma once

#include "adapters/cpython/death_counts.h"

namespace opprof::python {

// These need the GIL.
void become_embedder();

// Lines are known only between these two.
void watch_code_objects();
void unwatch_code_objects();

// Of the code objects that are freed between them.
inline DeathCounts code_deaths;

}  // namespace opprof::python
