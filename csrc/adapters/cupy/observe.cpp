#include "adapters/cupy/observe.h"

#include <algorithm>
#include <memory>

#include "adapters/arrays/costs/evidence.h"
#include "adapters/arrays/costs/models.h"
#include "adapters/arrays/rerun/own_call.h"
#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/region.h"
#include "adapters/cupy/abi.h"
#include "adapters/cupy/device_scratch.h"
#include "adapters/cupy/launch_target.h"
#include "adapters/cupy/transfers.h"

namespace opprof::cupy {
namespace {

using arrays::OpCall;
using arrays::OwnCall;
using Timing = Call::Timing;

// CuPy runs the user's code only to trace it, so whatever an op calls is part of it.
struct OpenOp {
  explicit OpenOp(ThreadState& thread) : call(thread) {}

  Call call;
  bool is_fusion = false;
  bool has_device_work = false;
  bool is_captured = false;
};

// It points to the heap: a greenlet's stack is moved away while it is suspended.
thread_local OpenOp* open_op = nullptr;

class Opened {
 public:
  explicit Opened(OpenOp& op) { open_op = &op; }
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() { open_op = nullptr; }
};

bool is_basic_index(PyObject* index) {
  const arrays::Items items = arrays::Items::of_tuple_or_one(index);
  return std::all_of(items.begin(), items.end(), [](PyObject* item) {
    return PySlice_Check(item) || item == Py_None || item == Py_Ellipsis || arrays::integer_of(item);
  });
}

Timing timing_of(const OpCall& call, Work work) {
  switch (work) {
    case Work::kWaiting: return Timing::kWaiting;
    case Work::kInnerOps:
    case Work::kFusion:
    case Work::kCompilation: return Timing::kIfUsed;
    case Work::kIndexing: return is_basic_index(call.invocation.args[0]) ? Timing::kIfUsed : Timing::kAlways;
    case Work::kConversion: {
      PyObject* const first = call.argument(0);
      return first != nullptr && as_device_array(first) != nullptr ? Timing::kIfUsed : Timing::kAlways;
    }
    default: return Timing::kAlways;
  }
}

// For a call that is part of `owner`, a CuPy op or a user's own. `open` is null for the latter.
void run_within(OwnCall& own, Work work, Call& owner, OpenOp* open, Session& session) {
  if (work == Work::kCompilation) {
    owner.begin_compiling();
    own.run();
    owner.end_compiling();
    return;
  }
  if ((open != nullptr && open->has_device_work) || timing_of(own.op, work) != Timing::kAlways) return;
  // While a function is traced for fusion, its ops get stand-ins and do nothing.
  if (open != nullptr && open->is_fusion && !arrays::has_device_argument(own.op.invocation)) return;
  const std::optional<LaunchTarget> target = launch_target_of(own.op, work, session);
  if (!target) return;
  if (!target->is_capturing) owner.note_device_work(target->queue);
  if (open == nullptr) return;
  open->has_device_work = true;
  open->is_captured = target->is_capturing;
}

// A callback of cuFFT's may write anywhere.
bool is_fft_with_callbacks(const arrays::OpSpec& spec) {
  if (!spec.is_fft) return false;
  const python::Ref answer(PyObject_CallNoArgs(cp.can_repeat_fft));
  if (!answer) PyErr_Clear();
  return answer.get() != Py_True;
}

// Gives why the call ran once, if it did. Empty if it was interrupted.
std::optional<NoRerunReason> run(OwnCall& own, const Op& op, const LaunchTarget& target, Call& call,
                                 Session& session) {
  NoRerunReason reason = NoRerunReason::kNo;
  if (session.options().wants_extra_runs() && op.work != Work::kWaiting && op.work != Work::kCompilation) {
    if (!target.is_capturing && !is_fft_with_callbacks(op.repeat)) {
      DeviceScratch scratch(target.queue);
      return own.run_with_extra_runs(call, op.repeat, scratch);
    }
    reason = target.is_capturing ? NoRerunReason::kCapture : NoRerunReason::kUnsafe;
  }
  own.run(call);
  return reason;
}

void describe_and_record(const OpCall& done, const Op& op, OpenOp& open, Description description,
                         Session& session) {
  description.op = open.is_captured ? op.captured : op.cost.op;
  description.stack = python::find_caller(session, session.options().stack_depth.get()).stack;
  arrays::Tally tally(description);
  const OpCall modelled{op.cost, done.invocation, done.result};
  (description.failed || open.is_captured ? arrays::models::opaque : op.cost.model)(modelled, tally);
  tally.finish();
  // Bytes over the time of a launch would be a false rate.
  Cost& cost = description.cost;
  if (!open.has_device_work && cost.known_bytes_in() + cost.known_bytes_out() > 0) cost = {};
  Record* const record = open.call.record(description);
  if (record == nullptr || description.failed || !open.has_device_work || open.is_captured) return;
  count_transfer(modelled, op.work, cost, *record);
  arrays::add_evidence(modelled, description, *record);
}

void measure(OwnCall& own, const Op& op, FindOp cost_after, ScopeId scope, Session& session) {
  const std::optional<LaunchTarget> target = launch_target_of(own.op, op.work, session);
  if (!target) return;
  ThreadState& thread = ThreadState::current();
  const auto open = std::make_unique<OpenOp>(thread);
  const Timing timing = timing_of(own.op, op.work);
  open->is_fusion = op.work == Work::kFusion;
  open->has_device_work = timing == Timing::kAlways;
  open->is_captured = open->has_device_work && target->is_capturing;
  open->call.time_on(target->queue, target->is_capturing ? Timing::kIfUsed : timing);

  const python::GilWatch gil;
  const Opened opened(*open);
  const Ownership hides_numpy(thread.owners(), python::kEveryFrame, true);
  const std::optional<NoRerunReason> reason = run(own, op, *target, open->call, session);
  if (!reason) return;

  Description description;
  description.scope = scope;
  description.once = *reason;
  description.failed = own.op.result == nullptr;
  description.gil_was_taken = gil.was_taken();
  const python::ErrorSetAside keeps_error(description.failed);
  const Op* const learnt =
      cost_after != nullptr && !description.failed ? cost_after(own.op.invocation) : nullptr;
  // As when Ctrl-C came meanwhile.
  if (PyErr_Occurred() != nullptr) {
    Py_CLEAR(own.op.result);
    return;
  }
  describe_and_record(own.op, learnt != nullptr ? *learnt : op, *open, description, session);
}

}  // namespace

bool is_of_no_interest() {
  return open_op != nullptr ? open_op->has_device_work : !Session::instance().is_recording();
}

PyObject* observe(const Op& op, const python::Invocation& invocation, FindOp cost_after) {
  static Session& session = Session::instance();
  OwnCall own{{op.cost, invocation}};
  try {
    if (OpenOp* const open = open_op) {
      run_within(own, op.work, open->call, open, session);
    } else if (session.is_recording() && !ThreadState::current().owners().hides_everything()) {
      const python::Region::Surroundings around = python::Region::surroundings(session);
      if (!around.is_owned) {
        measure(own, op, cost_after, around.scope, session);
      } else if (Call* const owner = python::Region::owning_call()) {
        run_within(own, op.work, *owner, nullptr, session);
      }
    }
  } catch (const std::exception&) {
    session.note_lost_call();
  }
  return own.is_settled ? own.op.result : invocation.call();
}

}  // namespace opprof::cupy
