#pragma once

#include <cstdint>

#include "adapters/cpython/ref.h"

namespace opprof::python {

// Drops this thread's warnings while it lives. `warnings.catch_warnings` would mute other threads too,
// and would make warnings that are shown once show again.
class MutedWarnings {
 public:
  enum class From : uint8_t {
    kAnyCode,
    kLibraryCode,  // a signal handler or a finalizer that gets in between is still heard
  };

  // Call once, before the first is made. False, with an exception set, on failure.
  static bool prepare();

  explicit MutedWarnings(From from = From::kAnyCode);
  MutedWarnings(const MutedWarnings&) = delete;
  MutedWarnings& operator=(const MutedWarnings&) = delete;
  ~MutedWarnings();

  // False if the filter could not be put in. No exception is left set.
  explicit operator bool() const { return static_cast<bool>(filters_); }

  // Puts the filter first again, if a handler or another thread has changed the filters. False if it cannot.
  bool renew();

 private:
  const void* caller_;
  Ref filters_;
};

}  // namespace opprof::python
