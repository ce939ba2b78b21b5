#include "adapters/numpy/hooks/observe.h"

#include "adapters/arrays/costs/evidence.h"
#include "adapters/arrays/costs/models.h"
#include "adapters/arrays/rerun/own_call.h"
#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/region.h"
#include "adapters/numpy/cache/plans.h"
#include "adapters/numpy/hooks/memory_hooks.h"
#include "adapters/numpy/hooks/seen_calls.h"
#include "core/call/quick_call.h"

namespace opprof::numpy {
namespace {

// An optimised einsum hands its work to matmul and others.
bool hands_work_on(const OpCall& call) {
  if (call.spec.model != models::einsum) return call.spec.is_always_relay;
  PyObject* const optimize = call.argument("optimize");
  return optimize != nullptr && optimize != Py_False;
}

[[gnu::noinline]] std::optional<NoRerunReason> run_with_extra_runs(OwnCall& own, Call& call,
                                                                   const Session& session) {
  HostScratch scratch(session.host());
  return own.run_with_extra_runs(call, own.op.spec, scratch);
}

// What is known of a call before its model has looked at it.
struct Outcome {
  python::RunningFrame frame;
  ScopeId scope;
  NoRerunReason once;
  bool is_relay;
  bool gil_was_taken;
};

// `signature` may be null.
[[gnu::noinline]] void describe_and_record(const OpCall& op, Call& call, Session& session, Outcome outcome,
                                           const CallSignature* signature) {
  Description description;
  description.op = op.spec.op;
  description.scope = outcome.scope;
  description.gil_was_taken = outcome.gil_was_taken;
  description.failed = op.result == nullptr;
  description.is_relay = outcome.is_relay || call.has_children();
  description.once = description.is_relay ? NoRerunReason::kNo : outcome.once;

  const python::ErrorSetAside keeps_error(description.failed);
  const python::Caller caller = python::find_caller(session, session.options().stack_depth.get());
  description.stack = caller.stack;
  Tally tally(description);
  (description.failed || description.is_relay ? models::opaque : op.spec.model)(op, tally);
  tally.finish();
  Record* const record = call.record(description);
  if (record != nullptr) add_evidence(op, description, *record);
  if (record != nullptr && session.options().record_cache.get() && !description.failed &&
      !description.is_relay) {
    model_cache(op, ThreadState::current(), *record);
  }

  // A line of the library's stands for whichever line of the user's called it.
  if (signature != nullptr && record != nullptr && caller.frame == outcome.frame.handle) {
    place_for(*signature) = {*signature, CallSignature::code_of_result(op.result), record, description.cost,
                             python::Ref::share(reinterpret_cast<PyObject*>(outcome.frame.code))};
  }
}

// Whether the last call at a site was long. Only such calls can afford to have their page faults counted.
bool& was_long_at(const python::RunningFrame& frame) {
  static std::array<bool, 4096> sites{};
  return sites[((reinterpret_cast<uintptr_t>(frame.code) >> 3U) + static_cast<unsigned>(frame.offset / 2)) %
               sites.size()];
}

constexpr int64_t kLongCallNs = 20'000;

bool may_remember_calls(const Options& options) {
  return !options.wants_extra_runs() && options.stack_depth.get() == 1 && !options.record_shape.get() &&
         !options.record_cache.get();
}

void measure(OwnCall& own, Session& session, ThreadState& thread, ScopeId scope) {
  const Options& options = session.options();
  const python::RunningFrame frame = python::innermost_frame();
  const bool is_relay = hands_work_on(own.op);
  const bool has_extra_runs = options.wants_extra_runs() && !is_relay;
  std::optional<NoRerunReason> once = NoRerunReason::kNo;
  bool& was_long = was_long_at(frame);
  Call call(thread);
  const python::GilWatch gil;
  {
    const bool owns_work = own.op.spec.owns_work && !is_relay;
    const Ownership ownership(thread.owners(), frame.handle, owns_work);
    const AllocatingOp allocating(own.op.spec.op, options.record_memory.get());
    if (!owns_work) call.await_children();
    if (was_long) call.watch_page_faults();
    if (has_extra_runs) {
      once = run_with_extra_runs(own, call, session);
    } else {
      own.run(call);
    }
  }
  if (!once) return;
  was_long = call.elapsed_ns() >= kLongCallNs;

  const bool gil_was_taken = gil.was_taken();
  const uint64_t result = CallSignature::code_of_result(own.op.result);
  CallSignature signature;
  const bool may_recur = !was_long && !is_relay && !gil_was_taken && result != 0 && call.is_plain() &&
                         may_remember_calls(options) &&
                         signature.read(own.op.spec, own.op.invocation, frame, thread.table_id(), scope);
  if (may_recur) {
    if (const SeenCall& seen = place_for(signature); seen.signature == signature && seen.result == result) {
      call.record_again(*seen.record, seen.cost);
      return;
    }
  }
  describe_and_record(own.op, call, session, {frame, scope, *once, is_relay, gil_was_taken},
                      may_recur ? &signature : nullptr);
}

[[gnu::noinline]] PyObject* observe_in_full(const OpSpec& spec, const python::Invocation& invocation,
                                            Session& session) {
  // NumPy only hands such a call to the array's own library, as it does for `cupy_array + 1`.
  if (has_device_argument(invocation)) return invocation.call();

  OwnCall own{{spec, invocation}};
  try {
    ThreadState& thread = ThreadState::current();
    const Owners& owners = thread.owners();
    if (!owners.has_owner() || !python::only_library_code_runs_since(owners.owners_caller())) {
      const python::Region::Surroundings around = python::Region::surroundings(session);
      if (!around.is_owned) measure(own, session, thread, around.scope);
    }
  } catch (const std::exception&) {
    session.note_lost_call();
  }
  return own.is_settled ? own.op.result : invocation.call();
}

// A remembered call turned out otherwise. The next one at its place is looked at in full.
[[gnu::noinline]] void record_surprise(const OpCall& op, const QuickCall& quick, const Outcome& outcome,
                                       ThreadState& thread) {
  Session& session = thread.session();
  was_long_at(outcome.frame) = quick.elapsed_ns() >= kLongCallNs;
  Call call(thread);
  call.set_measured_time({&session.host(), kHostDevice, nullptr}, quick.started_ns(), quick.elapsed_ns());
  describe_and_record(op, call, session, outcome, nullptr);
}

// For a call like one that was remembered, with no op around it. Any other is left unmade.
[[gnu::always_inline]] inline void observe_quickly(OwnCall& own, Session& session) {
  const Options& options = session.options();
  ThreadState& thread = ThreadState::current();
  if (!QuickCall::is_possible(thread) || !may_remember_calls(options) || options.record_memory.get()) return;
  const python::Region::Surroundings around = python::Region::surroundings(session);
  const python::RunningFrame frame = python::innermost_frame();
  CallSignature signature;
  if (around.is_owned || thread.owners().has_owner() ||
      !signature.read(own.op.spec, own.op.invocation, frame, thread.table_id(), around.scope)) {
    return;
  }
  SeenCall& seen = place_for(signature);
  if (!(seen.signature == signature)) return;
  // Copied, because another thread may take the place during the call.
  const uint64_t result = seen.result;
  Record& record = *seen.record;
  const Cost cost = seen.cost;

  const python::GilWatch gil;
  QuickCall quick;
  quick.start(thread);
  own.run();
  if (!quick.stop(thread)) return;
  const bool gil_was_taken = gil.was_taken();
  if (CallSignature::code_of_result(own.op.result) == result && !gil_was_taken &&
      quick.elapsed_ns() < kLongCallNs) {
    quick.record(thread, record, cost);
  } else {
    seen.signature = {};
    record_surprise(own.op, quick, {frame, around.scope, NoRerunReason::kNo, false, gil_was_taken}, thread);
  }
}

}  // namespace

PyObject* observe(const OpSpec& spec, const python::Invocation& invocation) {
  static Session& session = Session::instance();
  if (!session.is_recording()) return invocation.call();
  if (spec.elementwise_inputs != 0) {
    OwnCall own{{spec, invocation}};
    try {
      observe_quickly(own, session);
    } catch (const std::exception&) {
      session.note_lost_call();
    }
    if (own.is_settled) return own.op.result;
  }
  return observe_in_full(spec, invocation, session);
}

}  // namespace opprof::numpy
