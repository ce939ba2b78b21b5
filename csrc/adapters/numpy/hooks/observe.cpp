#include "adapters/numpy/hooks/observe.h"

#include "adapters/arrays/costs/evidence.h"
#include "adapters/arrays/costs/models.h"
#include "adapters/arrays/operand_hash.h"
#include "adapters/arrays/rerun/own_call.h"
#include "adapters/cpython/callers.h"
#include "adapters/cpython/costly_lines.h"
#include "adapters/cpython/region.h"
#include "adapters/numpy/cache/plans.h"
#include "adapters/numpy/hooks/memory_hooks.h"
#include "adapters/numpy/hooks/remembered_calls.h"
#include "core/call/quick_call.h"

namespace opprof::numpy {
namespace {

constexpr int64_t kLongCallNs = 20'000;

CallSignature by_instruction(const ThreadState& thread, ScopeId scope, const python::RunningFrame& frame,
                             const OperandHash& operands) {
  // Whose code it is may change, as with the flag `own`.
  return {thread.table_id(), operands.value() + python::code_owners_version(), frame.code,
          (uint64_t{scope} << 32U) | static_cast<uint32_t>(frame.offset)};
}

// Where a call is made.
struct CallSite {
  ThreadState& thread;
  ScopeId scope;
  OpId op;
  // Not passed in: copying a struct that was just written field by field stalls the processor.
  python::RunningFrame frame = python::innermost_frame();
  LastCall& last_call = last_call_at(frame, op);

  CallSignature signature(const OperandHash& operands, bool is_by_stack) const {
    return is_by_stack ? by_stack(operands) : by_instruction(thread, scope, frame, operands);
  }

  [[gnu::noinline]] CallSignature by_stack(const OperandHash& operands) const {
    const StackId stack = python::find_caller(thread.session(), 1).stack;
    return {thread.table_id(), operands.value(), nullptr, (uint64_t{scope} << 32U) | stack};
  }
};

bool may_remember_calls(const ThreadState& thread) {
  const Options& options = thread.session().options();
  return QuickCall::is_possible(thread, true) && !options.wants_extra_runs() &&
         !options.record_memory.get() && !options.record_shape.get() && options.stack_depth.get() == 1;
}

void remember(const OpCall& op, const CallSite& site, const python::Caller& caller, Record& record,
              const Cost& cost) {
  const bool is_by_stack = caller.frame != site.frame.handle;
  OperandHash operands(op);
  const CallSignature signature = site.signature(operands, is_by_stack);
  const uint64_t result = operands.with_result(op.result);
  if (!operands.is_complete()) return;
  site.last_call = is_by_stack ? LastCall::kRememberedByStack : LastCall::kRememberedByInstruction;
  auto* const code = reinterpret_cast<PyObject*>(is_by_stack ? nullptr : site.frame.code);
  remembered_calls.slot_for(signature) = {signature, result, &record, cost, python::Ref::share(code)};
}

// Works out the cost of a call that has ended, adds it to its record, and remembers it if it may recur.
[[gnu::noinline]] void describe_and_record(const OpCall& op, const CallSite& site, Call& call,
                                           Description& description) {
  Session& session = site.thread.session();
  description.op = op.spec.op;
  description.scope = site.scope;
  description.failed = op.result == nullptr;
  description.is_relay |= call.has_children();
  if (description.is_relay) description.once = NoRerunReason::kNo;
  const bool is_modelled = !description.failed && !description.is_relay;
  const bool is_long = call.elapsed_ns() >= kLongCallNs;
  site.last_call = is_long ? LastCall::kLong : LastCall::kNotRemembered;

  const python::ErrorSetAside keeps_error(description.failed);
  const python::Caller caller = python::find_caller(session);
  description.stack = caller.stack;
  Tally tally(description);
  (is_modelled ? op.spec.model : models::opaque)(op, tally);
  tally.finish();
  Record* const record = call.record(description);
  if (record == nullptr) return;
  note_foreign_arguments(op, *record);
  if (!is_modelled) return;

  const bool needs_evidence = add_evidence(op, description, *record);
  if (session.options().record_cache.get()) model_cache(op, site.thread, *record);
  const bool may_differ = needs_evidence || tally.depends_on_values() || !op.spec.has_shared_model;
  if (!is_long && !may_differ && may_remember_calls(site.thread)) {
    remember(op, site, caller, *record, description.cost);
  }
}

// An optimised einsum hands its work to matmul and others.
bool hands_work_on(const OpCall& call) {
  if (call.spec.model != models::einsum) return call.spec.is_always_relay;
  PyObject* const optimize = call.argument("optimize");
  return optimize != nullptr && optimize != Py_False;
}

// It goes up whenever the thread changes its context variables for another set, as greenlets do.
uint64_t coroutine_switches() { return PyThreadState_Get()->context_ver; }

// The general path, for any call under any flags.
[[gnu::noinline]] void measure(OwnCall& own, const CallSite& site) {
  // NumPy only hands such a call to the array's own library, as it does for `cupy_array + 1`.
  if (has_device_argument(own.op.invocation)) return;
  const Session& session = site.thread.session();
  const Options& options = site.thread.session().options();
  Description description;
  description.is_relay = hands_work_on(own.op);
  Call call(site.thread);
  const python::GilWatch gil;
  {
    const bool owns_work = own.op.spec.owns_work && !description.is_relay;
    const Ownership ownership(site.thread.owners(), site.frame.handle, owns_work);
    const AllocatingOp allocating(own.op.spec.op, options.record_memory.get());
    if (!owns_work) call.await_children();
    if (site.last_call == LastCall::kLong) call.watch_page_faults();
    const uint64_t switches = coroutine_switches();
    if (options.wants_extra_runs() && !description.is_relay) {
      HostScratch scratch(session.host());
      const std::optional<NoRerunReason> reason = own.run_with_extra_runs(call, own.op.spec, scratch);
      if (!reason) return;
      description.once = *reason;
    } else {
      own.run(call);
    }
    // While it was suspended, other greenlets' ops ended. They do not make it a relay.
    if (owns_work && coroutine_switches() != switches) call.disown_children();
  }
  description.gil_was_taken = gil.was_taken();
  describe_and_record(own.op, site, call, description);
}

[[gnu::noinline]] void record_changed_call(const OpCall& op, ThreadState& thread, ScopeId scope,
                                           const QuickCall& quick, bool gil_was_taken) {
  const CallSite site{thread, scope, op.spec.op};
  Description description;
  description.gil_was_taken = gil_was_taken;
  quick.finish_as_call(thread, [&](Call& call) { describe_and_record(op, site, call, description); });
}

// The quick path, for a call whose signature is remembered.
void repeat(OwnCall& own, ThreadState& thread, ScopeId scope, OperandHash& operands,
            const RememberedCall& known) {
  // Copied, because another call may take the slot during this one.
  const uint64_t result = known.result;
  Record& record = *known.record;
  const Cost cost = known.cost;

  const python::GilWatch gil;
  QuickCall quick(thread);
  own.run();
  if (!quick.stop(thread)) return;
  const bool gil_was_taken = gil.was_taken();
  if (operands.with_result(own.op.result) == result && quick.elapsed_ns() < kLongCallNs && !gil_was_taken &&
      !quick.has_children(thread)) {
    quick.record(thread, record, cost);
    if (is_large(cost)) add_sources(own.op, record);
  } else {
    record_changed_call(own.op, thread, scope, quick, gil_was_taken);
  }
}

// A plain ufunc on a line of the user's, inside no other op, needs neither ownership nor bookkeeping.
void repeat_if_plain(OwnCall& own, ThreadState& thread, ScopeId scope) {
  const uint64_t hash = hash_of_plain_ufunc(own.op.spec, own.op.invocation);
  if (hash == 0 || thread.open_calls() != 0 || !may_remember_calls(thread)) return;
  OperandHash operands(own.op.spec, hash);
  const CallSignature signature = by_instruction(thread, scope, python::innermost_frame(), operands);
  if (const RememberedCall* const known = remembered_calls.find(signature))
    repeat(own, thread, scope, operands, *known);
}

[[gnu::noinline, gnu::flatten]] void repeat_or_measure(OwnCall& own, ThreadState& thread, ScopeId scope) {
  const CallSite site{thread, scope, own.op.spec.op};
  if (site.last_call >= LastCall::kRememberedByInstruction && may_remember_calls(thread)) {
    const QuickCall::Bookkeeping bookkeeping(thread);
    OperandHash operands(own.op);
    const bool is_by_stack = site.last_call == LastCall::kRememberedByStack;
    if (const RememberedCall* const known = remembered_calls.find(site.signature(operands, is_by_stack))) {
      const Ownership ownership(thread.owners(), site.frame.handle, own.op.spec.owns_work);
      return repeat(own, thread, scope, operands, *known);
    }
  }
  measure(own, site);
}

// As ThreadState::current, which takes two calls into other libraries. The GIL guards the cache.
ThreadState& current_thread() {
  static struct {
    const PyThreadState* python;
    uint64_t id;
    ThreadState* ours;
  } last;
  const PyThreadState* const thread = PyThreadState_Get();
  if (thread != last.python || thread->id != last.id) last = {thread, thread->id, &ThreadState::current()};
  return *last.ours;
}

[[gnu::noinline]] bool is_owners_work(const Owners& owners) {
  return python::only_library_code_runs_since(owners.owners_caller());
}

// If the call is part of another op, the library's or the user's own, it is left for `observe` to make.
void record_unless_owned(OwnCall& own, Session& session) {
  ThreadState& thread = current_thread();
  if (thread.owners().has_owner() && is_owners_work(thread.owners())) return;
  const ThreadState::InQuickHook in_hook(thread);
  const python::Region::Surroundings around = python::Region::surroundings(session);
  if (around.is_owned) return;
  repeat_if_plain(own, thread, around.scope);
  if (!own.is_settled) repeat_or_measure(own, thread, around.scope);
  if (own.is_settled) python::note_op_end(session);
}

}  // namespace

[[gnu::flatten]] PyObject* observe(const OpSpec& spec, const python::Invocation& invocation) {
  // Making the spec made the session.
  Session& session = *Session::instance_if_made();
  OwnCall own{{spec, invocation}};
  try {
    if (session.is_recording()) record_unless_owned(own, session);
  } catch (const std::exception&) {
    session.note_lost_call();
  }
  return own.is_settled ? own.op.result : invocation.call();
}

}  // namespace opprof::numpy
