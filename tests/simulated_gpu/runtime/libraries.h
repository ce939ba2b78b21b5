// What the stand-ins for the BLAS, FFT and random libraries share. A call is one launch under its own name.
#pragma once

#include "front_end.h"

#ifdef SIMULATE_HIP
#define LIBRARY(name) hip##name
#else
#define LIBRARY(name) cu##name
#endif

namespace sim {

// The libraries have codes of their own, so any failure of the device becomes the library's `failure`.
inline Status library_call(const char* api, const char* kind, Status failure, Handle stream,
                           std::initializer_list<Address> pointers) {
  const std::scoped_lock lock(state().mutex);
  Thread& thread = this_thread();
  thread.api = api;
  if (thread.device == kNoContext) thread.device = 0;
  return launch_library(kind, stream, pointers) == kSuccess ? kSuccess : failure;
}

}  // namespace sim
