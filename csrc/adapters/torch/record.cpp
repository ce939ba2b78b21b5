// What is recorded of a call that has ended.
#include "observer.h"

namespace opprof::pytorch {
namespace {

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

}  // namespace

void Observer::record(OpenCall& call, c10::ArrayRef<c10::IValue> results, bool failed) {
  const OpSpec& spec = *call.spec;
  const bool is_operator = spec.role == Role::kOperator || spec.role == Role::kCollective;
  const bool has_results = is_operator && !failed && results.size() >= spec.results;
  if (has_results) results = results.slice(results.size() - spec.results);
  if (call.vetting != 0 && !failed) vetted_.insert(call.vetting);
  if (call.rerun && !failed) call.rerun->after(call.handle);
  if (call.rerun && call.rerun->is_overridden()) call.once = OPPROF_ONCE_UNSAFE;

  opprof_work work = opprof_work_of(spec.op);
  opprof_aten_cost cost;
  cost.shape_kind = OPPROF_SHAPE_PLAIN;
  work.failed = failed ? 1 : 0;
  if (has_results) describe(call, results, cost, work);
  std::ranges::copy(call.operands.dtypes(), std::begin(work.dtypes));
  work.once = call.once;
  work.labels = is_operator ? call.labels : labels_of(call, stage_of(call));
  work.place = {call.place.epoch, call.context.stack, call.place.scope};
  work.source = call.source();
  work.subscope = call.subscope();
  const bool had_children = opprof_has_children(call.handle) != 0;
  opprof_details details{cost.shape_kind, call.waited_for_gil, {}};
  opprof_end_in_detail(std::exchange(call.handle, nullptr), &work, &details);
  if (has_results) remember(call, work, details.known, had_children);
}

void Observer::describe(OpenCall& call, c10::ArrayRef<c10::IValue> results, opprof_aten_cost& cost,
                        opprof_work& work) {
  const OpSpec& spec = *call.spec;
  call.operands.read_results(results);
  add_figures(call, cost, work);
  // The flag may have been set during the call, when a gather's indices were not kept.
  if ((opprof_wants() & OPPROF_WANTS_CACHE) != 0 && (spec.walk != Walk::kGather || !call.indices.isNone())) {
    work.loops = loops_.of(spec, call.operands, work);
  }
  if (call.gpu.copies_to_host) {
    evidence_.add_transfer(work, *call.gpu.copies_to_host);
  } else if (call.children > Children::kOnlyWork) {
    evidence_.add_to(work, spec, call.operands, call.phase == Phase::kForward ? call.place.stack : 0);
  }
  call.has_evidence = work.count_size != 0 && evidence_.may_differ();
  if (call.operands.gpu() || work.bytes_in + work.bytes_out < evidence::kLeastCallBytes) return;
  call.reads_whole = spec.work == OPPROF_ATEN_ELEMENTWISE || spec.work == OPPROF_ATEN_REDUCTION ||
                     spec.walk == Walk::kCopy || cost.shape_kind != OPPROF_SHAPE_PLAIN;
  opprof_aten_call operands = call.operands.call();
  operands.argument_count = spec.inputs;
  const auto counts = sources_.of(operands, call.reads_whole, {work.counts, work.count_size});
  work.counts = counts.data();
  work.count_size = counts.size();
}

}  // namespace opprof::pytorch
