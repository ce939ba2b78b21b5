#include "adapters/cpython/communication.h"

#include <map>
#include <optional>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/method_hooks.h"
#include "adapters/cpython/region.h"

namespace opprof::python {
namespace {

Patches& patches() {
  static auto* const all = new Patches;
  return *all;
}

void record(Call& call, Description& description, Session& session) {
  const ErrorSetAside keeps_error(description.failed);
  // Reducing Python objects runs their own ops, which are computation and have their own rows.
  description.is_relay = call.has_children();
  if (!description.is_relay && session.options().wants_extra_runs())
    description.once = NoRerunReason::kUnsafe;
  description.stack = find_caller(session).stack;
  call.record(description);
}

PyObject* observe(const void* op, const Invocation& invocation) {
  static Session& session = Session::instance();
  if (!session.is_recording()) return invocation.call();
  std::optional<PyObject*> result;
  try {
    const Region::Surroundings around = Region::surroundings(session);
    if (!around.is_owned) {
      Description description;
      description.op = *static_cast<const OpId*>(op);
      description.scope = around.scope;
      Call call(ThreadState::current());
      call.await_children();
      const GilWatch gil;
      call.start();
      result = invocation.call();
      call.stop();
      description.failed = *result == nullptr;
      description.gil_was_taken = gil.was_taken();
      record(call, description, session);
    }
  } catch (const std::exception&) {
    session.note_lost_call();
  }
  return result ? *result : invocation.call();
}

}  // namespace

bool hook_communication(PyObject* method, const std::string& name, const std::string& category) {
  // A hook is kept for good, and so is what it points at.
  static auto* const ops = new std::map<std::string, OpId>;
  const OpId& op = (*ops)[name] = Session::instance().intern_op({name, category, "mpi4py"});
  return hook_method(patches(), method, {observe, &op, false});
}

void unhook_communication() { patches().restore(); }

}  // namespace opprof::python
