#include "adapters/arrays/rerun/own_call.h"

#include "adapters/arrays/rerun/repeater.h"

namespace opprof::arrays {

std::optional<NoRerunReason> OwnCall::run_with_extra_runs(Call& call, const OpSpec& spec,
                                                          ScratchArrays& scratch) {
  if (spec.no_rerun_reason != NoRerunReason::kNo) {
    run(call);
    return spec.no_rerun_reason;
  }
  const OpCall repeated{spec, op.invocation};
  ScratchRepeater repeater(repeated, scratch);
  call.repeat_before(repeater);
  is_settled = repeater.raise_interruption();
  if (is_settled) return std::nullopt;
  run(call);
  // Extra runs go through where a warning is an error, and then do not count.
  if (op.result == nullptr && repeater.no_rerun_reason() == NoRerunReason::kNo) return NoRerunReason::kRaised;
  if (op.result != nullptr && !call.has_children()) {
    call.repeat_after(repeater);
    if (repeater.raise_interruption()) Py_CLEAR(op.result);
  }
  return repeater.no_rerun_reason();
}

}  // namespace opprof::arrays
