// Warm-up and reruns through an engine's callbacks.
#include "api/api_thread.h"

namespace opprof::api {
namespace {

class CallbackRepeater final : public Repeater {
 public:
  CallbackRepeater(const opprof_repeater& callbacks, NoRerunReason& no_rerun_reason)
      : callbacks_(callbacks), reason_(no_rerun_reason) {}

  uint64_t rerun_key() const override { return callbacks_.variety; }
  bool can_follow_own_call() const override { return callbacks_.can_follow_own_call != 0; }
  bool open() override { return ask(callbacks_.open, NoRerunReason::kScratch); }
  bool prepare_run() override { return ask(callbacks_.prepare, NoRerunReason::kScratch); }
  bool run() override { return ask(callbacks_.run, NoRerunReason::kRaised); }
  void discard_result() override { tell(callbacks_.discard); }
  void close() override { tell(callbacks_.close); }

 private:
  bool ask(int (*callback)(void*), NoRerunReason if_refused) {
    if (callback == nullptr || callback(callbacks_.data) != 0) return true;
    reason_ = if_refused;
    return false;
  }

  void tell(void (*callback)(void*)) const {
    if (callback != nullptr) callback(callbacks_.data);
  }

  const opprof_repeater& callbacks_;
  NoRerunReason& reason_;
};

void repeat(opprof_call* open, const opprof_repeater* callbacks, void (Call::*when)(Repeater&)) {
  if (open == nullptr || !open->call || callbacks == nullptr || callbacks->run == nullptr) return;
  if (open->no_rerun_reason == NoRerunReason::kUnsafe) open->no_rerun_reason = NoRerunReason::kNo;
  if (open->no_rerun_reason != NoRerunReason::kNo) return;
  // Ops that are called during the extra runs must not become rows.
  const Ownership hides_ops(open->thread->state().owners(), Owners::kAnyCaller, true);
  CallbackRepeater repeater(*callbacks, open->no_rerun_reason);
  try {
    ((*open->call).*when)(repeater);
  } catch (const std::exception&) {
    open->no_rerun_reason = NoRerunReason::kRaised;
  }
}

}  // namespace
}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

void opprof_repeat_before(opprof_call* call, const opprof_repeater* repeater) {
  repeat(call, repeater, &Call::repeat_before);
}

void opprof_repeat_after(opprof_call* call, const opprof_repeater* repeater) {
  repeat(call, repeater, &Call::repeat_after);
}

void opprof_run(const opprof_work* work, void (*run)(void*), void* data, const opprof_repeater* repeater) {
  // A C++ engine's op may throw.
  std::unique_ptr<opprof_call, void (*)(opprof_call*)> call(
      opprof_open_call(0, 0, nullptr), [](opprof_call* left) { opprof_end(left, nullptr); });
  opprof_repeat_before(call.get(), repeater);
  opprof_start_call(call.get());
  run(data);
  opprof_stop_call(call.get());
  opprof_repeat_after(call.get(), repeater);
  opprof_end(call.release(), work);
}
