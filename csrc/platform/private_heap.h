// opprof's own memory. In the program's heap it would move the heap's top and glibc's thresholds, and so
// change the program's page faults. Any thread may call these, also after a fork.
#pragma once

#include <cstddef>

namespace opprof::private_heap {

// Null if the system has no more. `alignment` is a power of two.
void* allocate(size_t bytes, size_t alignment = alignof(std::max_align_t)) noexcept;
void release(void* memory) noexcept;

}  // namespace opprof::private_heap
