// CPython's threads as the sampler sees them: each at a line, and importing, collecting garbage or neither.
#pragma once

#include <map>

#include "adapters/cpython/interpreter_remote.h"
#include "sampler/sources.h"

namespace opprof::python {

// Making one needs the GIL. Its members do not, and one thread at a time may call them.
class SampledThreads final : public sampler::Interpreter {
 public:
  std::vector<int64_t> list_threads() override;
  std::optional<sampler::Place> place_of(int64_t os_id, int stack_depth) override;
  uint64_t instruction_of(int64_t os_id) override;

  // For walk_frames.
  RunningFrame caller_of(const RunningFrame& frame) const;
  Site site_of(const RunningFrame& frame, int offset, StackId inner) {
    return codes_.site_of(frame, offset, inner);
  }

 private:
  bool read_stack(const RemoteThread& thread, int stack_depth);

  RemoteInterpreter interpreter_;
  RemoteCodes codes_;
  uint64_t version_ = 0;
  std::map<uint64_t, int64_t> os_ids_;       // by RemoteThread::id
  std::map<int64_t, RemoteThread> threads_;  // by the system's id
  RemoteStack stack_;
  std::vector<CodeOwner> owners_;  // of the frames in `stack_`
};

}  // namespace opprof::python
