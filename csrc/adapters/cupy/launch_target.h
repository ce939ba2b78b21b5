#pragma once

#include <optional>

#include "adapters/cupy/op.h"
#include "core/call/call.h"

namespace opprof::cupy {

// Where a call's work will go.
struct LaunchTarget {
  Queue queue;
  bool is_capturing;
};

// Empty if it cannot be told. The session then has a note if a device is at fault, and no exception is set.
std::optional<LaunchTarget> launch_target_of(const arrays::OpCall& call, Work work, Session& session);

}  // namespace opprof::cupy
