#include "core/thread_state.h"

#include "core/session.h"
#include "device/system.h"

namespace opprof {
namespace {

thread_local ThreadState* current_state = nullptr;

void end_thread(void* state) {
  current_state = nullptr;
  delete static_cast<ThreadState*>(state);
}

}  // namespace

ThreadState::ThreadState(Session& session) : session_(session) { session.add_thread(*this); }

ThreadState::~ThreadState() { session_.end_thread(*this); }

ThreadState& ThreadState::current() {
  ThreadState* state = current_state;
  if (state == nullptr) {
    current_state = state = new ThreadState(Session::instance());
    system::at_thread_exit(end_thread, state);
  }
  return *state;
}

}  // namespace opprof
