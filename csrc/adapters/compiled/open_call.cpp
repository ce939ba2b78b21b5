#include "adapters/compiled/open_call.h"

#include "adapters/arrays/costs/models.h"
#include "adapters/compiled/operands.h"
#include "adapters/cpython/callers.h"
#include "adapters/cpython/torch_adapter.h"

namespace opprof::compiled {

Record* OpenCall::record(const std::optional<Cost>& cost) {
  Session& session = thread.session();
  Description description;
  description.scope = scope_;
  description.failed = result == nullptr;
  description.gil_was_taken = gil_.was_taken();
  if (session.options().wants_extra_runs()) description.once = NoRerunReason::kUnsafe;

  const python::ErrorSetAside keeps_error(description.failed);
  description.stack = python::find_caller(session).stack;
  if (callable.extension->library == "torch") python::locate_as_torch_op(description);
  if (spec != nullptr) {
    description.op = spec->op;
    arrays::Tally tally(description);
    (description.failed ? arrays::models::opaque : spec->model)({*spec, invocation, result}, tally);
    tally.finish();
    return call_ ? call_->record(description) : nullptr;
  }
  description.op = cost ? callable.op_for(invocation.self, "other") : callable.op_for(invocation.self);
  Operands operands(interruption);
  operands.describe(invocation, result, description);
  if (cost) description.cost = *cost;
  return call_ ? call_->record(description) : nullptr;
}

}  // namespace opprof::compiled
