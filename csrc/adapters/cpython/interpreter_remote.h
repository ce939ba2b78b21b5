// Other threads' frames, read without the GIL while those threads run. Everything is copied by a system call
// that fails on unmapped memory, and checked before it is believed.
#pragma once

#include <functional>
#include <vector>

#include "adapters/cpython/remote_code.h"

namespace opprof::python {

struct RemoteThread {
  const PyThreadState* address;
  uint64_t id;  // never used again
  pthread_t handle;
};

struct RemoteStack {
  std::vector<RunningFrame> frames;  // innermost first; nothing that they point to may be dereferenced
  uint64_t instruction = 0;          // as read_instruction gives it
  const void* context = nullptr;
};

// Told of each frame in turn; false ends the walk.
using WantsCaller = std::function<bool(const RemoteCode&)>;

class RemoteInterpreter {
 public:
  // This needs the GIL, and no other member does.
  RemoteInterpreter();

  // Oldest first.
  std::vector<RemoteThread> list_threads() const;

  // False if the frames changed too much while they were read.
  bool read_stack(const RemoteThread& thread, RemoteCodes& codes, const WantsCaller& wants_caller,
                  RemoteStack& stack);

  // A hash of the innermost frame and its instruction, or 0 if there is none.
  static uint64_t read_instruction(const RemoteThread& thread);

  // The context that was current when `context` was entered, or null.
  static const void* read_outer_context(const void* context);

  bool is_collecting_garbage(const RemoteThread& thread) const;

 private:
  PyInterpreterState* interpreter_ = nullptr;
  const int* is_collecting_ = nullptr;
  const void* const* gil_holder_ = nullptr;
  std::vector<char> chunk_;
};

}  // namespace opprof::python
