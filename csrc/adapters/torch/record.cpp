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
void add_figures(const OpenCall& call, opprof_aten_cost& cost, opprof_work& work) {
  const OpSpec& spec = *call.spec;
  const Form form = call.operands.form();
  if (form == Form::kForeign) {
    opprof_note(
        "opprof times CPU, CUDA and ROCm tensors. Ops on other accelerators show only the host's time.");
  }
  if (form > Form::kMeta) return;
  opprof_aten_call operands = call.operands.call();
  operands.argument_count = spec.inputs;
  opprof_aten_estimate(spec.model, &operands, &cost);
  if (cost.rank >= 0) {
    work.dims = cost.dims;
    work.rank = cost.rank;
    work.is_mnk = cost.is_mnk ? 1 : 0;
    work.layout = cost.is_strided ? OPPROF_STRIDED : OPPROF_CONTIGUOUS;
  }
  // A collective returns before its bytes have moved, and so does an op that only queues work.
  if (spec.role == Role::kCollective || !call.gpu.has_own_time) return;
  // Such as `to` or `contiguous` with nothing to do.
  const bool returns_its_argument = spec.model == nullptr && spec.is_composite && cost.bytes_out < 0;
  if (form == Form::kMeta || (returns_its_argument && spec.written.empty() && cost.rank >= 0 &&
                              operands.result_count > 0 && operands.results[0].kind == OPPROF_ATEN_TENSOR)) {
    set_cost(work, 0, 0, 0);
  } else {
    set_cost(work, cost.bytes_in, cost.bytes_out, cost.flops);
  }
}

void finish(OpenCall& call, opprof_work& work) {
  work.once = call.once;
  work.labels = labels_of(call.phase);
  work.place = {call.place.epoch, call.context.stack, call.place.scope};
  work.subscope = call.context.path != nullptr ? call.context.path->subscope : 0;
  opprof_end(std::exchange(call.handle, nullptr), &work);
}

}  // namespace

void Observer::record(OpenCall& call, c10::ArrayRef<c10::IValue> results, bool failed) {
  const OpSpec& spec = *call.spec;
  const bool is_operator = spec.role == Role::kOperator || spec.role == Role::kCollective;
  const bool has_results = is_operator && !failed && results.size() >= spec.results;
  if (has_results) results = results.slice(results.size() - spec.results);
  if (call.seen != nullptr) {
    // Results may differ although the arguments do not: `nonzero`'s do, and the default dtype can change.
    if (has_results && call.signature.read_results(results) &&
        call.signature.has_results_of(call.seen->signature))
      return finish(call, call.seen->work);
    seen_.evict(call.signature, call.operands);
  }

  if (call.rerun && !failed) call.rerun->after(call.handle);
  if (call.rerun && call.rerun->is_overridden()) call.once = OPPROF_ONCE_UNSAFE;
  opprof_work work = opprof_work_of(spec.op);
  opprof_aten_cost cost;
  work.failed = failed ? 1 : 0;
  if (has_results) describe(call, results, cost, work);
  std::ranges::copy(call.operands.dtypes(), std::begin(work.dtypes));
  if (has_results) seen_.remember(call.signature, results, call.operands, work);
  finish(call, work);
}

void Observer::describe(OpenCall& call, c10::ArrayRef<c10::IValue> results, opprof_aten_cost& cost,
                        opprof_work& work) {
  const OpSpec& spec = *call.spec;
  call.operands.read_results(results);
  add_figures(call, cost, work);
  // The flag may have been set during the call, when a gather's indices were not kept.
  if ((opprof_wants() & OPPROF_WANTS_CACHE) != 0 && call.seen == nullptr &&
      (spec.walk != Walk::kGather || !call.indices.isNone())) {
    work.loops = loops_.of(spec, call.operands, work);
  }
  if (call.gpu.copies_to_host) {
    evidence_.add_transfer(work, *call.gpu.copies_to_host);
  } else if (call.children != Children::kRecorded) {
    evidence_.add_to(work, spec, call.operands, call.phase == Phase::kForward ? call.place.stack : 0);
  }
}

}  // namespace opprof::pytorch
