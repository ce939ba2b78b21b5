#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace opprof::system {

// The calling thread's faults so far that needed no disk, as for a page that is touched for the first time.
inline int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

}  // namespace opprof::system
