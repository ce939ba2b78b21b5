// Leaves the Python code that a compiled op calls out of its time. All of it needs the GIL.
#pragma once

#include "core/thread_state.h"

namespace opprof::compiled {

// Setting the evaluation function throws away the machine code of CPython's JIT, so the JIT rules it out.
inline bool may_watch_callbacks = true;

// Make it once the op's Call has started. While it lives, opprof is the interpreter's frame evaluation
// function (PEP 523), except inside the frames that it sees begin: those run at full speed.
class CallbackWatch {
 public:
  // `is_undecided` says that the Call has a ThreadState::UndecidedCall.
  CallbackWatch(const ThreadState& thread, bool is_undecided);
  CallbackWatch(const CallbackWatch&) = delete;
  CallbackWatch& operator=(const CallbackWatch&) = delete;
  ~CallbackWatch();

  struct Watched {
    int open_calls = 0;  // 0 if no op is watched
    bool is_undecided = false;
  };

 private:
  Watched outer_;
};

}  // namespace opprof::compiled
