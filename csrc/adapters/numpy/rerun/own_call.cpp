#include "adapters/numpy/rerun/own_call.h"

#include "adapters/numpy/rerun/repeater.h"

namespace opprof::numpy {

std::optional<NoRerunReason> OwnCall::run_with_extra_runs(Call& call, const OpSpec& spec,
                                                          ScratchArrays& scratch) {
  if (spec.once != NoRerunReason::kNo) {
    run(call);
    return spec.once;
  }
  const OpCall repeated{spec, op.invocation};
  NumpyRepeater repeater(repeated, scratch);
  call.repeat_before(repeater);
  is_settled = repeater.raise_interruption();
  if (is_settled) return std::nullopt;
  run(call);
  // Extra runs go through where a warning is an error, and then do not count.
  if (op.result == nullptr && repeater.once() == NoRerunReason::kNo) return NoRerunReason::kRaised;
  if (op.result != nullptr && !call.has_children()) {
    call.repeat_after(repeater);
    if (repeater.raise_interruption()) Py_CLEAR(op.result);
  }
  return repeater.once();
}

}  // namespace opprof::numpy
