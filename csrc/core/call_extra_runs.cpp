// The warm-up and rerun loop.
#include "core/call.h"

namespace opprof {
namespace {

// Runs an action at the end of the block, even if a repeater throws.
template <class Action>
class Finally {
 public:
  explicit Finally(Action action) : action_(std::move(action)) {}
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;
  ~Finally() { action_(); }

 private:
  Action action_;
};

}  // namespace

// `wants_more(runs done, timed runs)` is asked before each run, and says yes to the first.
template <class WantsMore>
void Call::run_extra(Repeater& repeater, const WantsMore& wants_more) {
  const int64_t began_ns = session_.clock_.now_ns();
  const int warmup = session_.options_.warmup.get();
  Device& device = device_ != nullptr ? *device_ : session_.host();
  auto extra = std::make_unique<ExtraRuns>();
  const Finally cleans_up([&] {
    // The scratch memory is about to go, and a run that failed may have left work queued.
    device.synchronize(stream_);
    repeater.close();
    if (is_current()) thread_->extra_ns_.add(session_.clock_.now_ns() - began_ns);
  });
  bool succeeded = repeater.open();
  for (int64_t done = 0; succeeded && (done == 0 || (wants_more(done, extra->timed.moments) && is_current()));
       ++done) {
    succeeded = repeater.prepare_run();
    if (!succeeded) break;
    const Stamp start = device.stamp(stream_);
    succeeded = repeater.run();
    const int64_t run_ns = device.elapsed_ns(start, device.stamp(stream_));
    repeater.discard_result();
    if (done == 0) extra->first_ns = run_ns;
    if (done >= warmup) extra->timed.add(run_ns);
  }
  if (succeeded) extra_ = std::move(extra);
}

void Call::run_within_allowance(Repeater& repeater) {
  const uint64_t variety = repeater.variety();
  const int64_t warmup = session_.options_.warmup.get();
  RerunHistory past;
  int64_t allowance_ns = 0;
  {
    const std::scoped_lock lock(session_.mutex_);
    AutoRerun& budget = session_.current_.auto_rerun;
    const RerunHistory* history = budget.history(variety);
    if (history == nullptr) return;
    awaits_estimate_ = !history->estimate_ns;
    if (!history->estimate_ns) return;
    allowance_ns = budget.allowance_ns(*history, session_.wall_ns());
    if (allowance_ns <= 0 || allowance_ns / (warmup + 1) < *history->estimate_ns) return;
    past = *history;
  }

  const int64_t began_ns = session_.clock_.now_ns();
  const Finally charges([&] {
    const int64_t spent_ns = session_.clock_.now_ns() - began_ns;
    const std::scoped_lock lock(session_.mutex_);
    if (!is_current()) return;
    AutoRerun& budget = session_.current_.auto_rerun;
    RerunHistory& history = *budget.history(variety);
    budget.charge(history, spent_ns);
    if (extra_ && extra_->timed.moments.runs.get() > 0) {
      history.runs.merge(extra_->timed.moments);
      history.estimate_ns = history.runs.sum_ns.get() / history.runs.runs.get();
    }
  });
  run_extra(repeater, [&](int64_t done, const Moments& timed) {
    RerunHistory now = past;
    now.runs.merge(timed);
    const int64_t spent_ns = session_.clock_.now_ns() - began_ns;
    return !now.is_steady() && spent_ns + (spent_ns / done) <= allowance_ns;
  });
}

void Call::repeat_before(Repeater& repeater) {
  const int rerun = session_.options_.rerun.get();
  if (rerun == Options::kAutoRerun) {
    run_within_allowance(repeater);
  } else if (const int64_t wanted = int64_t{session_.options_.warmup.get()} + rerun; wanted > 0) {
    run_extra(repeater, [wanted](int64_t done, const Moments& /*timed*/) { return done < wanted; });
  }
}

void Call::repeat_after(Repeater& repeater) {
  if (!awaits_estimate_ || !is_current()) return;
  {
    const uint64_t variety = repeater.variety();
    const std::scoped_lock lock(session_.mutex_);
    RerunHistory* history = session_.current_.auto_rerun.history(variety);
    if (history == nullptr) return;
    history->estimate_ns = std::max(host_ns(), device_ns_);
  }
  if (!repeater.can_follow_own_call()) return;
  run_within_allowance(repeater);
  if (extra_) extra_->followed_own_call = true;
}

}  // namespace opprof
