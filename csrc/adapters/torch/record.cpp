// What is recorded of a call that has ended.
#include "observer.h"

namespace opprof::pytorch {
namespace {

opprof_labels labels_of(Phase phase) {
  static const std::array labels{opprof_define_labels(0, "phase", "forward"),
                                 opprof_define_labels(0, "phase", "backward"),
                                 opprof_define_labels(0, "phase", "optimizer")};
  return labels[static_cast<size_t>(phase)];
}

void set_cost(opprof_work& work, int64_t bytes_in, int64_t bytes_out, double flops) {
  work.bytes_in = bytes_in;
  work.bytes_out = bytes_out;
  work.flops = flops;
}

// `work` points into `cost`.
void add_figures(const Frame& frame, opprof_aten_cost& cost, opprof_work& work) {
  const OpSpec& spec = *frame.spec;
  const Form form = frame.operands.form();
  if (form == Form::kForeign) {
    opprof_note(
        "opprof times CPU, CUDA and ROCm tensors. Ops on other accelerators show only the host's time.");
  }
  if (form > Form::kMeta) return;
  opprof_aten_call call = frame.operands.call();
  call.argument_count = spec.inputs;
  opprof_aten_estimate(spec.model, &call, &cost);
  if (cost.rank >= 0) {
    work.dims = cost.dims;
    work.rank = cost.rank;
    work.is_mnk = cost.is_mnk ? 1 : 0;
    work.layout = cost.is_strided ? OPPROF_STRIDED : OPPROF_CONTIGUOUS;
  }
  // A collective returns before its bytes have moved, and so does an op that only queues work.
  if (spec.role == Role::kCollective || !frame.is_timed_where_it_runs) return;
  // Such as `to` or `contiguous` with nothing to do.
  const bool returns_its_argument = spec.model == nullptr && spec.is_composite && cost.bytes_out < 0;
  if (form == Form::kMeta || (returns_its_argument && spec.written.empty() && cost.rank >= 0 &&
                              call.result_count > 0 && call.results[0].kind == OPPROF_ATEN_TENSOR)) {
    set_cost(work, 0, 0, 0);
  } else {
    set_cost(work, cost.bytes_in, cost.bytes_out, cost.flops);
  }
}

}  // namespace

void Observer::record(Frame& frame, c10::ArrayRef<c10::IValue> results, bool failed) {
  const OpSpec& spec = *frame.spec;
  if (frame.rerun && !failed) frame.rerun->after(frame.call);
  opprof_work work = opprof_work_of(spec.op);
  work.failed = failed ? 1 : 0;
  work.once = frame.once;
  work.labels = labels_of(frame.phase);
  work.place = {frame.place.epoch, frame.origin.stack, frame.place.scope};
  work.subscope = frame.origin.path != nullptr ? frame.origin.path->subscope : 0;

  opprof_aten_cost cost;
  const bool is_operator = spec.role == Role::kOperator || spec.role == Role::kCollective;
  if (is_operator && !failed && results.size() >= spec.results) {
    frame.operands.read_results(results.slice(results.size() - spec.results));
    add_figures(frame, cost, work);
    if (frame.copies_to_host) {
      evidence_.add_transfer(work, *frame.copies_to_host);
    } else if (frame.owns_work) {
      evidence_.add_to(work, spec, frame.operands, frame.phase == Phase::kForward ? frame.place.stack : 0);
    }
  }
  std::ranges::copy(frame.operands.dtypes(), std::begin(work.dtypes));
  opprof_end(std::exchange(frame.call, nullptr), &work);
}

}  // namespace opprof::pytorch
