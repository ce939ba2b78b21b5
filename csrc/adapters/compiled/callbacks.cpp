#include "adapters/compiled/callbacks.h"

#include <optional>

#include "adapters/cpython/ref.h"
#include "core/call/call.h"

namespace opprof::compiled {
namespace {

thread_local CallbackWatch::Watched watched_op;

void intercept_frames(bool is_wanted);

// The time of a Call that is never recorded is left out of the op around it.
class TimeOutsideOp {
 public:
  TimeOutsideOp(ThreadState& thread, bool op_is_undecided) : call_(thread), call_is_no_op_(thread) {
    if (!op_is_undecided) op_is_suspended_.emplace(thread);
    call_.start();
  }

 private:
  Call call_;
  // So that the sampler takes the thread to be outside both.
  ThreadState::UndecidedCall call_is_no_op_;
  std::optional<ThreadState::UndecidedCall> op_is_suspended_;
};

// The frame's type differs between versions of CPython.
template <class Frame>
PyObject* evaluate_frame(PyThreadState* state, Frame* frame, int is_throwing) {
  intercept_frames(false);
  const CallbackWatch::Watched op = std::exchange(watched_op, {});
  std::optional<TimeOutsideOp> outside;
  try {
    // Otherwise the frame is another thread's, or belongs to a NumPy op below the compiled one.
    if (op.open_calls > 0 && op.open_calls == ThreadState::current().open_calls()) {
      outside.emplace(ThreadState::current(), op.is_undecided);
    }
  } catch (const std::exception&) {
    Session::instance().note_lost_call();
  }
  PyObject* const result = _PyEval_EvalFrameDefault(state, frame, is_throwing);
  watched_op = op;
  if (op.open_calls > 0) intercept_frames(true);
  return result;
}

// Another tool's function, such as TorchDynamo's or a debugger's, is left alone.
void intercept_frames(bool is_wanted) {
  const _PyFrameEvalFunction ours = evaluate_frame;
  const _PyFrameEvalFunction usual = _PyEval_EvalFrameDefault;
  PyInterpreterState* const interpreter = PyInterpreterState_Get();
  if (_PyInterpreterState_GetEvalFrameFunc(interpreter) == (is_wanted ? usual : ours)) {
    _PyInterpreterState_SetEvalFrameFunc(interpreter, is_wanted ? ours : usual);
  }
}

}  // namespace

CallbackWatch::CallbackWatch(const ThreadState& thread, bool is_undecided) : outer_(watched_op) {
  if (!may_watch_callbacks) return;
  watched_op = {thread.open_calls(), is_undecided};
  intercept_frames(true);
}

CallbackWatch::~CallbackWatch() {
  watched_op = outer_;
  if (!python::is_finalizing()) intercept_frames(outer_.open_calls > 0);
}

}  // namespace opprof::compiled
