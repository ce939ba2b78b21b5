#include "adapters/compiled/jit.h"

#include <memory>

namespace opprof::compiled {
namespace {

using python::Ref;

// It is on the heap, because another greenlet may compile while this one's stack is swapped out.
struct JitCall {
  OpenCall call;
  int64_t entered_ns;
  int64_t compile_ns = 0;
  int compile_depth = 0;
};

thread_local JitCall* innermost_jit_call = nullptr;

class InnermostJitCall {
 public:
  explicit InnermostJitCall(JitCall* call) : call_(call), outer_(std::exchange(innermost_jit_call, call)) {}
  InnermostJitCall(const InnermostJitCall&) = delete;
  InnermostJitCall& operator=(const InnermostJitCall&) = delete;
  // Greenlets may end their calls in any order, and the outer call may then be gone.
  ~InnermostJitCall() { innermost_jit_call = innermost_jit_call == call_ ? outer_ : nullptr; }

 private:
  JitCall* call_;
  JitCall* outer_;
};

// Extra runs of the ops that a compiler calls are not the program's time.
int64_t program_clock_ns(const ThreadState& thread) {
  return thread.session().clock().now_ns() - thread.extra_ns();
}

void finish_compiling(JitCall& jit) {
  jit.compile_depth = 0;
  jit.compile_ns = program_clock_ns(jit.call.thread) - jit.entered_ns;
  jit.call.start();
}

std::optional<Cost> cost_from(PyObject* runtime, OpenCall& call) {
  const python::Invocation& invocation = call.invocation;
  const Ref figures =
      call.interruption.check(PyObject_CallMethod(runtime, "cost", "OOO", invocation.self, invocation.tuple,
                                                  invocation.dict != nullptr ? invocation.dict : Py_None));
  if (!figures || !PyTuple_Check(figures.get())) return std::nullopt;
  long long bytes_in = 0;
  long long bytes_out = 0;
  double flops = 0;
  if (PyArg_ParseTuple(figures.get(), "LLd", &bytes_in, &bytes_out, &flops) != 0)
    return Cost{bytes_in, bytes_out, flops};
  PyErr_Clear();
  return std::nullopt;
}

}  // namespace

void measure_jit_call(OpenCall& outer) {
  PyObject* const runtime = outer.callable.recipe->runtime.get();
  if (runtime != nullptr &&
      outer.interruption.check(PyObject_CallMethod(runtime, "is_running", nullptr)).get() != Py_True) {
    return;
  }
  const std::unique_ptr<JitCall> jit(new JitCall{outer.reopened(), program_clock_ns(outer.thread)});
  OpenCall& call = jit->call;
  {
    const InnermostJitCall innermost(jit.get());
    call.start();
    call.run();
    outer.has_run = true;
    outer.result = call.result;
    if (jit->compile_depth > 0) finish_compiling(*jit);
  }
  const bool asks_runtime = runtime != nullptr && call.result != nullptr;
  if (asks_runtime) call.interruption.check(PyObject_CallMethod(runtime, "wait", "(O)", call.result));
  call.stop();
  Record* const record =
      call.record(asks_runtime && !call.interruption ? cost_from(runtime, call) : std::nullopt);
  outer.interruption = std::move(call.interruption);
  if (record == nullptr || jit->compile_ns <= 0) return;
  record->update([&](Statistics& statistics) {
    statistics.totals.compile_ns.add(jit->compile_ns);
    if (statistics.totals.calls.get() == 1) statistics.totals.first_ns.add(jit->compile_ns);
  });
}

void begin_compiling() {
  if (innermost_jit_call != nullptr && innermost_jit_call->compile_depth++ == 0)
    innermost_jit_call->call.cancel();
}

void end_compiling() {
  JitCall* const jit = innermost_jit_call;
  if (jit == nullptr || jit->compile_depth == 0) return;
  if (--jit->compile_depth == 0) finish_compiling(*jit);
}

void begin_running() {
  if (innermost_jit_call != nullptr && innermost_jit_call->compile_depth > 0)
    finish_compiling(*innermost_jit_call);
}

}  // namespace opprof::compiled
