#include "model_calls.h"

namespace opprof::pytorch {

RunningOp running_op() noexcept { return {}; }

}  // namespace opprof::pytorch
