// The warm-up and rerun loop.
#include "base/finally.h"
#include "core/call/call.h"
#include "core/profiler_time.h"

namespace opprof {
namespace {

// Each holds two events until it is waited for.
constexpr size_t kMostQueuedRuns = 256;

// An op that waits for its own stream outlasts every hold. One that was only held up by the system does not.
constexpr int kMostExpiredHolds = 3;

}  // namespace

// The extra runs of one call, while they are under way.
struct Call::Series {
  struct QueuedRun {
    Stamps stamps;
    int64_t launch_ns;
  };

  void note_run(int64_t run_ns, int64_t launch_ns = 0) {
    if (noted == 0) extra->first_ns = run_ns;
    if (noted++ < warmup) return;
    extra->timed.add(run_ns);
    extra->launch_ns += std::min({launch_ns, run_ns, kLongestLaunchNs});
  }

  int warmup = 0;
  size_t batch = 0;
  int64_t noted = 0;
  std::unique_ptr<ExtraRuns> extra = std::make_unique<ExtraRuns>();
  std::vector<QueuedRun> queued;
};

void Call::wait_for_queued(Series& series) {
  if (series.queued.empty()) return;
  with_device([&](Device& device) {
    device.synchronize(async_->queue.stream);
    for (const Series::QueuedRun& run : series.queued)
      series.note_run(run.stamps.elapsed_ns(), run.launch_ns);
  });
  series.queued.clear();
}

// Whether the next run, which may be the program's own, is to be queued behind a hold.
void Call::choose_hold(uint64_t rerun_key, bool follows_a_run) {
  const bool has_expired = follows_a_run && async_->hold_has_expired;
  const std::scoped_lock lock(session_.mutex_);
  std::map<uint64_t, int>& expired = session_.current_.expired_holds;
  if (has_expired) ++expired[rerun_key];
  const auto found = expired.find(rerun_key);
  const bool waits_itself = found != expired.end() && found->second >= kMostExpiredHolds;
  if (follows_a_run && !has_expired && !waits_itself) expired.erase(rerun_key);
  async_->wants_hold = !waits_itself;
}

bool Call::run_once(Repeater& repeater, Series& series, int64_t done) {
  begin_run(done < series.warmup ? Run::kWarmup : Run::kRerun);
  const bool counts_faults = faults_ == Faults::kWatched;
  if (counts_faults) watch_page_faults();
  const int64_t start_ns = session_.clock_.now_ns();
  const bool has_run = repeater.run();
  const int64_t run_ns = host_ns(start_ns, session_.clock_.now_ns());
  if (counts_faults) count_page_faults();
  const int64_t launch_ns = has_stamps() ? end_on_device(run_ns) : 0;
  if (has_stamps()) choose_hold(repeater.rerun_key(), true);
  repeater.discard_result();
  has_stamps() ? series.queued.push_back({std::move(async_->stamps), launch_ns}) : series.note_run(run_ns);
  if (done + 1 == series.warmup || series.queued.size() >= series.batch) wait_for_queued(series);
  return has_run && !device_has_failed();
}

// `wants_more(runs done, timed runs)` is asked before each run, and says yes to the first.
// A device is waited for after the warm-up, after each `batch` of runs, and at the end.
template <class WantsMore>
void Call::run_extra(Repeater& repeater, size_t batch, const WantsMore& wants_more) {
  const ProfilerAllocations unrecorded;
  Series series;
  series.warmup = session_.options_.warmup.get();
  series.batch = batch;
  series.extra->are_warm = !session_.options_.flush_cache.get();

  const Depth::Entered marked(thread_->extra_work_);
  const int64_t began_ns = session_.clock_.now_ns();
  const Finally cleans_up([&] {
    repeater.close();
    run_ = Run::kOwn;
    // The program's own call is held only if that has just been seen to work.
    if (async_ && (!extra_ || async_->hold_has_expired)) async_->wants_hold = false;
    // A device failure in an extra run must not keep the program's own call from being timed.
    if (async_ && std::exchange(async_->has_failed, false)) async_->once = NoRerunReason::kRaised;
    if (is_current()) thread_->extra_ns_.add(session_.clock_.now_ns() - began_ns);
  });
  if (has_stamps()) {
    look_for_gap();
    end_gap_here();
  }
  if (async_) choose_hold(repeater.rerun_key(), false);
  bool succeeded = repeater.open();
  try {
    for (int64_t done = 0;
         succeeded && (done == 0 || (wants_more(done, series.extra->timed.moments) && is_current()));
         ++done) {
      succeeded = repeater.prepare_run() && run_once(repeater, series, done);
    }
  } catch (const std::exception&) {
    if (async_) async_->hold.reset();
    // Not in the clean-up: a wait may end the thread, as Python does to a daemon.
    if (has_stamps()) with_device([&](Device& device) { device.synchronize(async_->queue.stream); });
    throw;
  }
  // The scratch memory is about to go, and a run that failed may have left work queued.
  wait_for_queued(series);
  if (succeeded && !device_has_failed()) extra_ = std::move(series.extra);
}

void Call::run_within_allowance(Repeater& repeater) {
  const uint64_t rerun_key = repeater.rerun_key();
  const int64_t warmup = session_.options_.warmup.get();
  RerunHistory past;
  int64_t allowance_ns = 0;
  {
    const std::scoped_lock lock(session_.mutex_);
    AutoRerun& budget = session_.current_.auto_rerun;
    const RerunHistory* history = budget.history(rerun_key);
    if (history == nullptr) return;
    awaits_estimate_ = !history->estimate_ns;
    if (!history->estimate_ns) return;
    allowance_ns = budget.allowance_ns(*history, session_.wall_ns());
    if (allowance_ns <= 0) return;
    if (allowance_ns / (warmup + 1) < *history->estimate_ns) {
      // One slow call must not bar the op for good. On a device, asking again would take a wait.
      awaits_estimate_ = !is_on_device() && history->runs.runs.get() == 0;
      return;
    }
    past = *history;
  }

  const int64_t began_ns = session_.clock_.now_ns();
  const Finally charges([&] {
    const int64_t spent_ns = session_.clock_.now_ns() - began_ns;
    const std::scoped_lock lock(session_.mutex_);
    if (!is_current()) return;
    AutoRerun& budget = session_.current_.auto_rerun;
    RerunHistory& history = *budget.history(rerun_key);
    budget.charge(history, spent_ns);
    if (extra_ && extra_->timed.moments.runs.get() > 0) {
      history.runs.merge(extra_->timed.moments);
      history.estimate_ns = history.runs.sum_ns.get() / history.runs.runs.get();
    }
  });
  run_extra(repeater, 1, [&](int64_t done, const Moments& timed) {
    RerunHistory now = past;
    now.runs.merge(timed);
    const int64_t spent_ns = session_.clock_.now_ns() - began_ns;
    return !now.is_steady() && spent_ns + (spent_ns / done) <= allowance_ns;
  });
}

void Call::repeat_before(Repeater& repeater) {
  const int rerun = session_.options_.rerun.get();
  if (!session_.may_synchronize()) {
    if (session_.options_.wants_extra_runs()) async().once = NoRerunReason::kCapture;
  } else if (rerun == Options::kAutoRerun) {
    run_within_allowance(repeater);
  } else if (const int64_t wanted = int64_t{session_.options_.warmup.get()} + rerun; wanted > 0) {
    run_extra(repeater, kMostQueuedRuns,
              [wanted](int64_t done, const Moments& /*timed*/) { return done < wanted; });
  }
}

void Call::repeat_after(Repeater& repeater) {
  if (!awaits_estimate_ || !is_current() || (async_ && (async_->has_failed || !async_->stamps.is_empty())))
    return;
  {
    const uint64_t rerun_key = repeater.rerun_key();
    const std::scoped_lock lock(session_.mutex_);
    RerunHistory* history = session_.current_.auto_rerun.history(rerun_key);
    if (history == nullptr) return;
    history->estimate_ns = has_stamps() ? async_->own_device_ns : host_ns(started_ns_, ended_ns_);
  }
  if (!repeater.can_follow_own_call()) return;
  count_page_faults();
  run_within_allowance(repeater);
  if (extra_) extra_->followed_own_call = true;
}

}  // namespace opprof
