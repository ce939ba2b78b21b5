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
void add_figures(const OpenCall& frame, opprof_aten_cost& cost, opprof_work& work) {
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

// Results may differ although the arguments do not: `nonzero`'s do, and the default dtype can change.
bool ends_as_seen(OpenCall& frame, c10::ArrayRef<c10::IValue> results) {
  const SeenCall& seen = **frame.slot;
  return frame.signature.add(results) && frame.signature.size() == seen.signature.size() &&
         frame.signature.agrees_with(seen.signature, seen.argument_words);
}

// Gives the frame the arguments that it did not read.
void forget(OpenCall& frame) {
  const SeenCalls::Slot seen = std::move(*frame.slot);
  std::swap(frame.operands, seen->operands);
  frame.operands.rewind(frame.signature.addresses());
}

// Larger calls leave evidence, which depends on what came before them.
void remember(OpenCall& frame, c10::ArrayRef<c10::IValue> results, const opprof_work& work) {
  const size_t argument_words = frame.signature.size();
  if (work.bytes_in + work.bytes_out >= evidence::kLeastCallBytes || !frame.signature.add(results)) return;
  if (!*frame.slot) *frame.slot = std::make_unique<SeenCall>();
  SeenCall& seen = **frame.slot;
  seen.signature = frame.signature;
  seen.argument_words = argument_words;
  std::swap(seen.operands, frame.operands);
  seen.work = work;
  if (work.is_mnk == 0) return;
  std::copy_n(work.dims, work.rank, seen.mnk.begin());
  seen.work.dims = seen.mnk.data();
}

void finish(OpenCall& frame, opprof_work& work) {
  work.once = frame.once;
  work.labels = labels_of(frame.phase);
  work.place = {frame.place.epoch, frame.origin.stack, frame.place.scope};
  work.subscope = frame.origin.path != nullptr ? frame.origin.path->subscope : 0;
  opprof_end(std::exchange(frame.call, nullptr), &work);
}

}  // namespace

void Observer::record(OpenCall& frame, c10::ArrayRef<c10::IValue> results, bool failed) {
  const OpSpec& spec = *frame.spec;
  if (frame.rerun && !failed) frame.rerun->after(frame.call);
  if (frame.rerun && frame.rerun->is_overridden()) frame.once = OPPROF_ONCE_UNSAFE;
  const bool is_operator = spec.role == Role::kOperator || spec.role == Role::kCollective;
  const bool has_results = is_operator && !failed && results.size() >= spec.results;
  if (has_results) results = results.slice(results.size() - spec.results);
  if (frame.is_seen) {
    if (has_results && ends_as_seen(frame, results)) return finish(frame, (*frame.slot)->work);
    forget(frame);
  }

  opprof_work work = opprof_work_of(spec.op);
  opprof_aten_cost cost;
  work.failed = failed ? 1 : 0;
  if (has_results) describe(frame, results, cost, work);
  std::ranges::copy(frame.operands.dtypes(), std::begin(work.dtypes));
  if (has_results && frame.slot != nullptr && !frame.is_seen) remember(frame, results, work);
  finish(frame, work);
}

void Observer::describe(OpenCall& frame, c10::ArrayRef<c10::IValue> results, opprof_aten_cost& cost,
                        opprof_work& work) {
  frame.operands.read_results(results);
  add_figures(frame, cost, work);
  if (frame.wants_loops) work.loops = loops_.of(*frame.spec, frame.operands, work);
  if (frame.copies_to_host) {
    evidence_.add_transfer(work, *frame.copies_to_host);
  } else if (frame.owns_work) {
    evidence_.add_to(work, *frame.spec, frame.operands,
                     frame.phase == Phase::kForward ? frame.place.stack : 0);
  }
}

}  // namespace opprof::pytorch
