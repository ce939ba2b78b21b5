#include "adapters/compiled/observe.h"

#include "adapters/compiled/arguments.h"
#include "adapters/compiled/callbacks.h"
#include "adapters/compiled/jit.h"
#include "adapters/compiled/open_call.h"
#include "adapters/compiled/operands.h"
#include "adapters/cpython/costly_lines.h"
#include "adapters/cpython/region.h"
#include "adapters/numpy/hooks/memory_hooks.h"
#include "adapters/numpy/hooks/observe.h"

namespace opprof::compiled {
namespace {

// The Python frame that made the thread's innermost compiled op. A compiled call that has the same frame
// comes from compiled code, and is part of that op.
thread_local Owners compiled_owners;

void run_timed(OpenCall& call, bool is_undecided) {
  std::optional<ThreadState::UndecidedCall> undecided;
  if (is_undecided) undecided.emplace(call.thread);
  call.start();
  const CallbackWatch callbacks(call.thread, is_undecided);
  call.run();
  call.stop();
}

void measure_op(OpenCall& call, const void* frame) {
  const Ownership ownership(compiled_owners, frame, true);
  const bool records_memory = call.thread.session().options().record_memory.get();
  const numpy::AllocatingOp allocating(records_memory ? call.callable.op_for(call.invocation.self) : 0,
                                       records_memory);
  if (call.callable.kind == Recipe::Kind::kJit) {
    measure_jit_call(call);
    return;
  }
  run_timed(call, false);
  call.record();
}

// No array goes in, so it is an op only if one comes out.
void measure_trial(OpenCall& call) {
  Callable& callable = call.callable;
  // The sampler cannot wait for the result, so it goes by the last call.
  run_timed(call, !callable.last_returned_array);
  callable.last_returned_array = call.result != nullptr && (kinds_in(call.result) & kAnyArray) != 0;
  if (callable.last_returned_array) {
    callable.has_returned_array = true;
    callable.trial_calls_left = Callable::kTrialCalls;
    call.record();
    return;
  }
  if (!callable.has_returned_array && callable.trial_calls_left > 0) --callable.trial_calls_left;
  call.cancel();
}

const arrays::OpSpec& spec_for(const Recipe& recipe, const python::Invocation& invocation) {
  const bool is_backward = recipe.backward_spec != nullptr &&
                           arrays::OpCall{*recipe.spec, invocation}.argument("forward") == Py_False;
  return is_backward ? *recipe.backward_spec : *recipe.spec;
}

// LAPACK prints a complaint about an empty matrix, and would do so in each extra run.
bool has_empty_array(const arrays::OpCall& call) {
  bool found = false;
  call.for_each_argument([&](arrays::Role /*role*/, PyObject* value) {
    const auto array = arrays::as_array(value);
    found = found || (array && array->elements() == 0);
  });
  return found;
}

[[gnu::noinline]] PyObject* observe_possible_op(Callable& callable, const python::Invocation& invocation,
                                                unsigned kinds) {
  static Session& session = Session::instance();
  if (!session.is_recording()) return invocation.call();
  const Recipe* const recipe = callable.recipe;
  // The time would be mostly the callback's, which is Python. A JIT compiles the functions that it is given.
  if ((kinds & kCallback) != 0 && callable.kind != Recipe::Kind::kJit) return invocation.call();
  const arrays::OpSpec* const spec =
      recipe != nullptr && recipe->spec != nullptr && arrays::np.array_type != nullptr
          ? &spec_for(*recipe, invocation)
          : nullptr;
  // A kernel that can be rerun is measured as NumPy's own are.
  if (spec != nullptr && spec->no_rerun_reason == NoRerunReason::kNo &&
      !(session.options().wants_extra_runs() && has_empty_array({*spec, invocation}))) {
    return numpy::observe(*spec, invocation);
  }
  // Numba's typed lists and dicts make such a call for every access.
  if (callable.kind == Recipe::Kind::kJit && (kinds & kAnyArray) == 0 &&
      (recipe == nullptr || !recipe->runtime) && callable.is_helper_of_library(invocation.self)) {
    return invocation.call();
  }
  // PyTorch hands the call to the override, which makes it again.
  if (callable.kind == Recipe::Kind::kUnlessOverridden && is_overridden(invocation.self))
    return invocation.call();

  std::optional<OpenCall> call;
  try {
    if (callable.kind == Recipe::Kind::kRunMarker) {
      begin_running();
      return invocation.call();
    }
    ThreadState& thread = ThreadState::current();
    const Owners& owners = thread.owners();
    const void* const frame = python::innermost_frame().handle;
    const python::Region::Surroundings around = python::Region::surroundings(session);
    const bool is_part_of_an_op =
        around.is_owned || (compiled_owners.has_owner() && compiled_owners.owners_caller() == frame) ||
        (owners.has_owner() && python::only_library_code_runs_since(owners.owners_caller()));
    if (!is_part_of_an_op) {
      call.emplace(callable, invocation, thread, around.scope).spec = spec;
      const bool is_op =
          (kinds & kAnyArray) != 0 || spec != nullptr || callable.kind != Recipe::Kind::kByOperands;
      is_op ? measure_op(*call, frame) : measure_trial(*call);
    }
  } catch (const std::exception&) {
    session.note_lost_call();
  }
  const bool is_settled = call && (call->has_run || call->interruption);
  PyObject* const result = is_settled ? call->interruption.raise_or_return(call->result) : nullptr;
  call.reset();
  if (!is_settled) return invocation.call();
  python::note_op_end(session);
  return result;
}

}  // namespace

PyObject* observe(const void* context, const python::Invocation& invocation) {
  auto& callable = *static_cast<Callable*>(const_cast<void*>(context));
  const unsigned kinds = kinds_in_arguments(invocation);
  if ((kinds & kAnyArray) == 0 && callable.trial_calls_left == 0) return invocation.call();
  return observe_possible_op(callable, invocation, kinds);
}

}  // namespace opprof::compiled
