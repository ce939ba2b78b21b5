// The part of a call that has to do with devices and their caches.
#include "core/call/call.h"
#include "core/kernel_tracer.h"

namespace opprof {

Call::Async& Call::async() {
  if (!async_) {
    auto made = std::make_unique<Async>();
    made->pending = thread_->pending_;
    async_ = std::move(made);
  }
  return *async_;
}

void Call::time_on(const Queue& queue, Timing timing) {
  async().queue = queue;
  async_->timing = timing;
}

void Call::note_device_work(const Queue& queue) {
  if (is_on_device()) {
    if (queue.device == async_->queue.device && queue.stream == async_->queue.stream) return;
    session_.add_note("An op used several streams or devices. Its time is that of the first alone.");
    return;
  }
  time_on(queue, Timing::kAlways);
  const int64_t began_ns = session_.clock_.now_ns();
  begin_on_device();
  async_->paused_ns += session_.clock_.now_ns() - began_ns;
}

void Call::begin_compiling() {
  if (!has_stamps()) return;
  async_->hold.reset();
  async_->compiling_since_ns = session_.clock_.now_ns();
  add_stamp();
}

void Call::end_compiling() {
  if (!has_stamps()) return;
  add_stamp();
  const int64_t ns = session_.clock_.now_ns() - async_->compiling_since_ns;
  async_->compile_ns += ns;
  async_->paused_ns += ns;
  // The program would have compiled it anyway, so this is not extra time, even during an extra run.
  if (run_ != Run::kOwn && is_current()) thread_->extra_ns_.add(-ns);
}

void Call::open_relay() {
  async().relay = thread_->pending_->open_relay(thread_->relay_);
  thread_->relay_ = async_->relay;
}

void Call::close_relay(FinishedCall finished) {
  const std::shared_ptr<PendingRelay> relay = std::move(async_->relay);
  async_->pending->close_relay(*relay, std::move(finished));
  // Coroutines may end their ops in any order.
  while (thread_ != nullptr && thread_->relay_ && !thread_->relay_->is_open) {
    thread_->relay_ = thread_->relay_->outer;
  }
}

void Call::end_async() {
  if (async_->relay) close_relay({});
}

void Call::begin_run(Run run) {
  run_ = run;
  if (async_) async_->paused_ns = 0;
  if (has_stamps()) {
    begin_on_device();
  } else if (is_on_device()) {
    look_for_gap();
    end_gap_here();
  } else if (run != Run::kWarmup && session_.options_.flush_cache.get() &&
             !(async_ && async_->queue.device != nullptr)) {
    // The extra runs' time is counted as a whole.
    const auto flush = [&] { flush_caches(session_.host(), nullptr); };
    run == Run::kOwn ? as_extra_time(flush) : flush();
  }
}

void Call::begin_on_device() {
  const Options& options = session_.options_;
  const Stream stream = async_->queue.stream;
  const bool syncs = run_ == Run::kOwn && options.sync.get() && session_.may_synchronize();
  const bool flushes = run_ != Run::kWarmup && options.flush_cache.get();
  look_for_gap();
  if (syncs || flushes || run_ != Run::kOwn) end_gap_here();
  const auto prepare = [&] {
    with_device([&](Device& device) {
      if (syncs) wait_as_sync_asks(device);
      if (flushes) flush_caches(device, stream);
    });
  };
  if (syncs || flushes) run_ == Run::kOwn ? as_extra_time(prepare) : prepare();

  KernelTracer* const tracer = KernelTracer::of(session_);
  std::shared_ptr<TracedRun> traced =
      tracer != nullptr ? tracer->trace_run(*async_->queue.device, run_ == Run::kOwn) : nullptr;
  async_->stamps = Stamps(traced ? traced->timer() : *async_->queue.device, stream);
  if (!traced && async_->wants_hold && session_.may_synchronize())
    with_device([&](Device& device) { async_->hold = device.hold(stream); });
  add_stamp();
  if (run_ == Run::kOwn) async_->traced = std::move(traced);
  if (async_->gap && async_->gap->after.is_empty() && !async_->traced) async_->gap->after = async_->stamps;
}

// Gives the part of the host's time for which the stream may have been idle.
int64_t Call::end_on_device(int64_t run_host_ns) {
  add_stamp();
  const std::unique_ptr<Hold> hold = std::move(async_->hold);
  bool ran_dry = false;
  with_device([&](Device& /*device*/) {
    // A stream that has yet to reach the first stamp finds all of the run's work queued.
    const Stamps& stamps = async_->stamps;
    ran_dry = stamps.device().spans_include_idle() && (!session_.may_synchronize() || stamps.has_begun());
  });
  async_->hold_has_expired = hold && ran_dry;
  return ran_dry ? std::max<int64_t>(0, run_host_ns - async_->paused_ns) : 0;
}

void Call::wait_as_sync_asks(Device& device) {
  if (!session_.expects_collectives_.get()) return device.synchronize_all();
  session_.add_note(
      "Since the program runs collectives, sync waited for each op's stream and not its device.");
  device.synchronize(async_->queue.stream);
}

void Call::flush_caches(Device& device, Stream stream) {
  session_.add_note(device.flush_caches(stream)
                        ? "The caches of " + device.name() + " were flushed before each timed run."
                        : "The caches of " + device.name() +
                              " were not flushed: there was no memory for it.");
}

void Call::add_stamp() {
  with_device([&](Device& /*device*/) { async_->stamps.add(); });
}

void Call::end_own_run() {
  async_->own_paused_ns = async_->paused_ns;
  if (!has_stamps()) return;
  async_->own_launch_ns = end_on_device(elapsed_ns());
  if (!async_->has_failed && async_->stamps.device().spans_include_idle())
    note_stream_end(async_->stamps, ended_ns_);
  const bool syncs = session_.options_.sync.get();
  if (!(syncs || extra_ || awaits_estimate_) || !session_.may_synchronize()) return;
  as_extra_time([&] {
    with_device([&](Device& device) {
      syncs ? wait_as_sync_asks(device) : device.synchronize(async_->queue.stream);
      async_->own_device_ns = std::exchange(async_->stamps, {}).elapsed_ns();
    });
  });
}

}  // namespace opprof
