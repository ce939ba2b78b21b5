#pragma once

#include "adapters/python/ref.h"

namespace opprof::python {

// Drops this thread's warnings while it lives. `warnings.catch_warnings` would mute other threads too,
// and would make warnings that are shown once show again.
class MutedWarnings {
 public:
  // Call once, before the first is made. False, with an exception set, on failure.
  static bool prepare();

  MutedWarnings();
  MutedWarnings(const MutedWarnings&) = delete;
  MutedWarnings& operator=(const MutedWarnings&) = delete;
  ~MutedWarnings();

  // False if the filter could not be put in. No exception is left set.
  explicit operator bool() const { return static_cast<bool>(filters_); }

 private:
  Ref filters_;
};

}  // namespace opprof::python
