// PyTorch copies a call's results for its observers if any has asked for the results of all calls. That takes
// an allocation, and the GIL for a result that Python holds, so opprof asks only for those that it will read.
#pragma once

#include <ATen/record_function.h>

namespace opprof::pytorch {

// The member is private, but an explicit instantiation may name it, and so the compiler checks it.
struct CallbacksOfCall {
  friend constexpr auto member(CallbacksOfCall /*tag*/);
};

template <auto kMember>
struct ExposedCallbacks {
  friend constexpr auto member(CallbacksOfCall /*tag*/) { return kMember; }
};

template struct ExposedCallbacks<&at::RecordFunction::step_callbacks_>;

// From a start callback. The dispatcher looks at the flag after those have run.
inline void ask_for_results(const at::RecordFunction& function) {
  (const_cast<at::RecordFunction&>(function).*member(CallbacksOfCall{})).needs_outputs_ = true;
}

}  // namespace opprof::pytorch
