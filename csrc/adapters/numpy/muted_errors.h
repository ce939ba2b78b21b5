#pragma once

#include "adapters/python/ref.h"

namespace opprof::numpy {

// `np.errstate(all="ignore")` while it lives. In Python, Ctrl-C could come between setting and restoring it.
class MutedFloatingPointErrors {
 public:
  MutedFloatingPointErrors();
  MutedFloatingPointErrors(const MutedFloatingPointErrors&) = delete;
  MutedFloatingPointErrors& operator=(const MutedFloatingPointErrors&) = delete;
  ~MutedFloatingPointErrors();

  // False if the state could not be set. No exception is left set.
  explicit operator bool() const { return static_cast<bool>(previous_); }

 private:
  python::Ref variable_;
  python::Ref previous_;  // NumPy 1's error object, or a token of NumPy 2's context variable
};

}  // namespace opprof::numpy
