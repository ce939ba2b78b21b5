// Scopes, and the place that an op is charged to.
#include "api/recording.h"

using namespace opprof;
using namespace opprof::api;

void opprof_open_scope(const char* name) {
  guarded([&] {
    Embedder* const embedder = Session::instance().embedder();
    ThreadState::current().open_scope(embedder != nullptr ? embedder->look_around().scope : nullptr,
                                      text_of(name));
  });
}

void opprof_close_scope() {
  guarded([] { ThreadState::current().close_scope(); });
}

opprof_place opprof_here() {
  Session* const session = session_if_recording();
  if (session == nullptr) return {};
  return guarded([&] {
    const uint32_t epoch = session->epoch();
    Embedder* const embedder = session->embedder();
    const Scope* const scope = Scope::later_of(embedder != nullptr ? embedder->look_around().scope : nullptr,
                                               ApiThread::current().state().scope());
    return opprof_place{epoch, python_stack(*session, session->options().stack_depth.get()),
                        scope != nullptr ? scope->id(*session) : 0};
  });
}
