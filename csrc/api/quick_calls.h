// The C API's commonest call: it runs once on the host, inside no other, and was seen before.
#pragma once

#include "api/recording.h"

namespace opprof::api {

// Null if the call cannot be a quick one.
[[gnu::always_inline]] inline opprof_call* begin_quickly(Session& session) {
  ApiThread& thread = ApiThread::current();
  ThreadState& state = thread.state();
  // A GPU op inside it must be able to make it a device's call.
  if (!QuickCall::is_possible(state) || state.owners().has_owner() || has_gpus.get()) return nullptr;
  const Scope* scope = state.scope();
  if (Embedder* const embedder = session.embedder()) {
    const Embedder::Surroundings around = embedder->look_around();
    if (around.is_owned) return nullptr;
    scope = Scope::later_of(around.scope, scope);
  }
  const ScopeId scope_id = scope != nullptr ? scope->id(session) : 0;
  opprof_call& open = thread.take_call();
  open.scope = scope_id;
  open.is_quick = true;
  open.has_stopped = false;
  open.wait_began_ns = 0;
  open.ownership.emplace(state.owners(), Owners::kAnyCaller, true);
  thread.owner = &open;
  open.quick.start(state);
  return &open;
}

[[gnu::always_inline]] inline void end_quickly(opprof_call& open, const opprof_work* work) {
  ThreadState& state = open.thread->state();
  if (!open.is_current || work == nullptr) return;
  Session& session = state.session();
  const Options& options = session.options();
  if (options.record_shape.get() || work->failed != 0 || work->count_size != 0 || open.wait_began_ns != 0) {
    record_in_full(open, *work);
    return;
  }
  const int depth = options.stack_depth.get();
  const bool has_place = work->place.epoch == session.epoch();
  const StackId stack = has_place ? work->place.stack : work->source != 0 ? 0 : python_stack(session, depth);
  const Cost cost = cost_of(*work);
  const SeenWork::Signature signature(*work, cost, stack, has_place ? work->place.scope : open.scope, state);
  SeenWork& seen = open.thread->seen.slot_for(signature);
  if (seen.signature == signature) {
    open.quick.record(state, *seen.record, cost);
  } else if (Record* const found = record_in_full(open, *work)) {
    seen = {signature, found};
  }
}

}  // namespace opprof::api
