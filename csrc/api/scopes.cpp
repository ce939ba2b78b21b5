// Scopes, and the place that an op is charged to.
#include "api/recording.h"

using namespace opprof;
using namespace opprof::api;

struct opprof_span : ScopeTimes::Timer {
  using Timer::Timer;
};

namespace {

const Scope* innermost_scope(const ThreadState& thread) {
  return Scope::later_of(python_surroundings(thread.session()).scope, thread.scope());
}

ScopeId innermost_scope_id(const ThreadState& thread) {
  const Scope* const scope = innermost_scope(thread);
  return scope != nullptr ? scope->id(thread.session()) : 0;
}

}  // namespace

void opprof_open_scope(const char* name) {
  guarded([&] {
    ApiThread& thread = ApiThread::current();
    ThreadState& state = thread.state();
    const Scope* const outer = innermost_scope(state);
    auto& timer = thread.scope_timers.emplace_back();
    state.open_scope(outer, text_of(name));
    if (state.scope() != outer)
      timer = std::make_unique<ScopeTimes::Timer>(ScopeTimes::instance(), state,
                                                  state.scope()->shared_from_this());
  });
}

void opprof_close_scope() {
  guarded([] {
    ApiThread& thread = ApiThread::current();
    thread.state().close_scope();
    if (!thread.scope_timers.empty()) thread.scope_timers.pop_back();
  });
}

opprof_span* opprof_open_span(opprof_subscope subscope) {
  if (session_if_recording() == nullptr) return nullptr;
  return guarded([&]() -> opprof_span* {
    ApiThread& thread = ApiThread::current();
    const ScopeId outer = innermost_scope_id(thread.state());
    const ScopeId scope = thread.scope_of(subscope, outer);
    return scope != outer ? new opprof_span(ScopeTimes::instance(), thread.state(), scope) : nullptr;
  });
}

void opprof_close_span(opprof_span* span) { delete span; }

opprof_place opprof_here() {
  Session* const session = session_if_recording();
  if (session == nullptr) return {};
  return guarded([&] {
    const uint32_t epoch = session->epoch();
    return opprof_place{epoch, python_stack(*session, session->options().stack_depth.get()),
                        innermost_scope_id(ApiThread::current().state())};
  });
}
