// A compiled call from its hook to its record. All of it needs the GIL.
#pragma once

#include <optional>

#include "adapters/compiled/callable.h"
#include "adapters/compiled/interruption.h"
#include "adapters/cpython/interpreter.h"
#include "core/call/call.h"

namespace opprof::compiled {

// Unlike a NumPy op it hides no op of another adapter: those keep their rows, and are left out of its own
// time.
class OpenCall {
 public:
  OpenCall(Callable& callable, const python::Invocation& invocation, ThreadState& thread, ScopeId scope)
      : callable(callable), invocation(invocation), thread(thread), scope_(scope) {}

  // Another for the same call, which has not begun.
  OpenCall reopened() const { return {callable, invocation, thread, scope_}; }

  void start() { call_.emplace(thread).start(); }
  // Drops the time so far. `start` may follow.
  void cancel() { call_.reset(); }
  void stop() { call_->stop(); }  // NOLINT(bugprone-unchecked-optional-access): it follows `start`

  void run() {
    has_run = true;
    result = invocation.call();
  }

  // `cost` is a JIT's own count, if there is one. Null if the session has stopped.
  Record* record(const std::optional<Cost>& cost = std::nullopt);

  Callable& callable;
  const python::Invocation& invocation;
  ThreadState& thread;
  const arrays::OpSpec* spec = nullptr;  // if it has a cost model
  Interruption interruption;
  PyObject* result = nullptr;
  bool has_run = false;

 private:
  std::optional<Call> call_;
  python::GilWatch gil_;
  ScopeId scope_;
};

}  // namespace opprof::compiled
