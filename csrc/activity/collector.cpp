#include "activity/collector.h"

#include "activity/device_wait.h"
#include "core/session.h"

namespace opprof::activity {
namespace {

using namespace std::chrono_literals;

// About 1,200 kernels. CUPTI holds a buffer back until all its work has ended, and a thread has room for
// only 4,096 pending calls.
constexpr size_t kBufferBytes = size_t{256} << 10U;
constexpr size_t kMostSpareBuffers = 16;
// A buffer is overdue when one that was lent this much later is back. Twice as many hold fewer records than
// a trace keeps launches.
constexpr uint64_t kMostBuffersBehind = 4;

std::atomic<Collector*> current_collector{nullptr};

struct ThreadLaunch {
  RunId open_run;
  uint32_t attachment;  // that the rest belongs to
  int depth;            // the runtime's calls make the driver's
  Correlation correlation;
  int64_t entered_ns;
};
thread_local ThreadLaunch this_thread_launch;

Site site_outside_ops(Session& session, const ThreadState& thread) {
  Site site;
  site.thread = thread.os_id();
  const Scope* scope = thread.scope();
  if (Embedder* const embedder = session.embedder()) {
    scope = Scope::later_of(embedder->look_around().scope, scope);
    if (const int depth = session.options().stack_depth.get(); depth > 0)
      site.key.stack = embedder->find_stack(depth);
  }
  site.key.scope = scope != nullptr ? scope->id(session) : 0;
  return site;
}

}  // namespace

Collector& Collector::current() {
  Collector* collector = current_collector;
  if (collector != nullptr) return *collector;
  auto made = std::make_unique<Collector>();
  return current_collector.compare_exchange_strong(collector, made.get()) ? *made.release() : *collector;
}

void Collector::abandon_current() { current_collector = nullptr; }

void Collector::attach(const cupti::Library& library) {
  const Session& session = Session::instance();
  subscription_.emplace(library, on_api_call);
  try {
    if (library_ == nullptr) {
      calls_.emplace(library);
      library_ = &library;
    }
    const Timescale timescale = measure_timescale(library, session.clock(), session.began_at_ns());
    with_trace([&](Trace& /*trace*/) { timescale_ = timescale; });
    captures_ = 0;
    has_foreign_clock_ = false;
    ++attachment_;
    is_attached_ = true;
    subscription_->enable(*calls_, on_buffer_request, on_buffer_return);
  } catch (const std::exception&) {
    detach(false);
    throw;
  }
}

void Collector::detach(bool leaves_records_on) {
  is_attached_ = false;
  if (subscription_ && leaves_records_on) subscription_->leave_records_on();
  subscription_.reset();
  with_trace([&](Trace& trace) {
    trace.settle(trace.launch_count());
    // The next subscriber's launches may be given the same numbers.
    for (auto& [buffer, number] : lent_) trace.take_buffer_back(std::exchange(number, 0));
  });
}

void Collector::clear() {
  auto fresh = std::make_unique<Trace>();
  const std::scoped_lock lock(mutex_);
  trace_.swap(fresh);
}

Collector::Outcome Collector::settle(RunId run, std::chrono::milliseconds longest_device_wait) {
  const auto launch_count = [&] { return with_trace([](Trace& trace) { return trace.launch_count(); }); };
  const uint64_t launches = launch_count();
  const uint64_t buffers = with_trace([](Trace& trace) { return trace.buffers_lent(); });
  const auto has_all = [&](const Trace& trace) {
    return run != 0 ? trace.has_ended(run) : trace.has_buffers_back(buffers);
  };
  const auto flush = [&](uint32_t flag) {
    library_->flush.call(flag);
    return with_trace(has_all);
  };
  if (!is_attached_ || with_trace([](Trace& trace) { return trace.is_settled(); })) return Outcome::kDone;
  if (run != 0 && (with_trace(has_all) || flush(0))) return Outcome::kDone;

  // A plain flush holds back a buffer with any unfinished work in it, and a forced one loses that work's
  // times. So while other threads go on launching, give the buffer a chance to fill.
  const auto force_at = std::chrono::steady_clock::now() + 2s;
  bool is_idle = false;
  bool has_timed_out = false;
  while (true) {
    const uint64_t launches_before = launch_count();
    // A wait would ruin a capture.
    is_idle = captures_ == 0 && Session::instance().may_synchronize();
    has_timed_out = is_idle && !wait_for_gpus(longest_device_wait);
    const bool is_complete = flush(0);
    const bool is_quiet = launch_count() == launches_before;
    if (!is_idle || (is_complete && !is_quiet)) break;
    if (is_quiet || has_timed_out || std::chrono::steady_clock::now() > force_at) {
      if (!is_complete || run == 0) flush(cupti::kForcedFlush);
      break;
    }
  }

  std::unique_lock lock(mutex_);
  // CUPTI's own thread may be in the middle of handing one over.
  if (is_idle)
    buffer_returned_.wait_for(lock, 1s,
                              [&] { return trace_->has_buffers_back(buffers) || has_all(*trace_); });
  if (run != 0 && has_all(*trace_)) return Outcome::kDone;
  if (run != 0 || is_idle) trace_->settle(launches);
  if (has_timed_out) return Outcome::kTimedOut;
  return is_idle && trace_->has_gone_silent() ? Outcome::kSilent : Outcome::kDone;
}

void Collector::fetch_buffers() {
  if (!is_attached_ || captures_ > 0) return;
  library_->flush.call(0);
  has_overdue_buffer_ = false;
}

void Collector::open_run(RunId run, bool is_first_span) {
  with_trace([&](Trace& trace) { trace.open_run(run, this_thread_launch.open_run, is_first_span); });
  this_thread_launch.open_run = run;
}

void Collector::close_run(RunId run) {
  const RunId outer = with_trace([&](Trace& trace) { return trace.close_run(run); });
  if (this_thread_launch.open_run == run) this_thread_launch.open_run = outer;
}

int64_t Collector::now_ns() const {
  uint64_t timestamp = 0;
  library_->timestamp.call(&timestamp);
  return timescale_.ns_of(timestamp);
}

void Collector::on_api_call(void* /*user*/, uint32_t domain, uint32_t id, const void* data) noexcept {
  Collector* const self = current_collector;
  if (self == nullptr || !self->is_attached_) return;
  const ApiRole role = self->calls_->role(domain, id);
  if (role == ApiRole::kNone) return;
  ThreadLaunch& thread = this_thread_launch;
  // A call that was under way when we attached or detached has only one of its two callbacks.
  if (const uint32_t now = self->attachment_; std::exchange(thread.attachment, now) != now) thread.depth = 0;
  const auto& call = *static_cast<const cupti::ApiCall*>(data);
  try {
    if (call.site != cupti::kApiEnter) {
      if (thread.depth == 0) return;
      if (--thread.depth == 0) self->exit_api(role, call);
    } else if (thread.depth++ == 0) {
      self->enter_api(role, call.correlation);
    } else if (call.correlation != thread.correlation && role < ApiRole::kCaptureBegin) {
      self->with_trace([&](Trace& trace) { trace.add_alias(call.correlation, thread.correlation); });
    }
  } catch (const std::exception&) {
    Session::instance().note_lost_call();
  }
}

void Collector::enter_api(ApiRole role, Correlation correlation) {
  ThreadLaunch& thread = this_thread_launch;
  thread.correlation = correlation;
  thread.entered_ns = 0;
  if (role == ApiRole::kCaptureBegin) ++captures_;
  if (role >= ApiRole::kCaptureBegin) return;

  Session& session = Session::instance();
  const bool is_unsure = role == ApiRole::kCopy || captures_ > 0 || !session.may_synchronize();
  const LaunchKind kind = role == ApiRole::kGraph ? LaunchKind::kGraph : LaunchKind::kKernel;
  const ApiLaunch launch{correlation, is_unsure ? LaunchKind::kUnsure : kind, now_ns()};
  if (thread.open_run != 0 &&
      with_trace([&](Trace& trace) { return trace.add_in_run(launch, thread.open_run); }))
    return;
  thread.open_run = 0;
  if (!session.is_recording() || ThreadState::current().is_in_extra_work()) {
    with_trace([&](Trace& trace) { trace.add_ignored(launch); });
    return;
  }
  const Site site = site_outside_ops(session, ThreadState::current());
  with_trace([&](Trace& trace) { trace.add_outside_ops(launch, site); });
  thread.entered_ns = session.clock().now_ns();
}

void Collector::exit_api(ApiRole role, const cupti::ApiCall& call) {
  // The driver's and the runtime's statuses are both ints, with 0 for success.
  const bool has_failed = call.result != nullptr && *static_cast<const int*>(call.result) != 0;
  if (role < ApiRole::kCaptureBegin) {
    const ThreadLaunch& thread = this_thread_launch;
    const int64_t host_ns =
        thread.entered_ns != 0 ? Session::instance().clock().now_ns() - thread.entered_ns : 0;
    with_trace([&](Trace& trace) { trace.end_launch(thread.correlation, has_failed, host_ns); });
  } else if ((role == ApiRole::kCaptureEnd || has_failed) && captures_.fetch_sub(1) <= 0) {
    // It began before we attached.
    ++captures_;
  }
}

void Collector::on_buffer_request(uint8_t** buffer, size_t* bytes, size_t* most_records) noexcept {
  *buffer = nullptr;
  try {
    *buffer = current().lend_buffer();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): CUPTI counts the records as dropped
  }
  *bytes = *buffer != nullptr ? kBufferBytes : 0;
  *most_records = 0;
}

uint8_t* Collector::lend_buffer() {
  const std::scoped_lock lock(mutex_);
  spare_.reserve(kMostSpareBuffers);
  // Not map_pages, which a fork does not copy: CUPTI may flush as a child exits.
  auto* const buffer = spare_.empty() ? new uint8_t[kBufferBytes] : spare_.back();
  if (!spare_.empty()) spare_.pop_back();
  lent_[buffer] = is_attached_ ? trace_->lend_buffer() : 0;
  return buffer;
}

void Collector::on_buffer_return(gpu::Context context, uint32_t stream, uint8_t* buffer, size_t /*bytes*/,
                                 size_t used_bytes) noexcept {
  try {
    current().take_buffer(context, stream, buffer, used_bytes);
  } catch (const std::exception&) {
    Session::instance().note_lost_call();
  }
}

void Collector::take_buffer(gpu::Context context, uint32_t stream, uint8_t* buffer, size_t used_bytes) {
  std::unique_lock lock(mutex_);
  const auto lent = lent_.find(buffer);
  // It is an earlier profiler's, or the parent process's.
  if (lent == lent_.end()) return;
  const bool is_wanted = lent->second != 0;
  lock.unlock();

  std::vector<const void*> records;
  cupti::Result result = cupti::kNoMoreRecords;
  size_t dropped = 0;
  uint64_t now = 0;
  if (is_wanted) {
    void* record = nullptr;
    while (used_bytes > 0 &&
           (result = library_->next_record.call(buffer, used_bytes, &record)) == cupti::kSuccess)
      records.push_back(record);
    library_->dropped_records.call(context, stream, &dropped);
    library_->timestamp.call(&now);
  }

  const bool with_timeline = Session::instance().options().record_timeline.get();
  lock.lock();
  if (const uint64_t number = lent->second; number != 0) {
    Results& results = trace_->results();
    results.dropped += static_cast<int64_t>(dropped);
    results.unknown += result != cupti::kNoMoreRecords ? 1 : 0;
    for (const void* record : records) {
      const std::optional<Work> work = decode(record, timescale_);
      if (work) trace_->add_work(*work, timescale_.ns_of(now), with_timeline);
      results.unknown += work ? 0 : 1;
    }
    trace_->take_buffer_back(number);
    has_foreign_clock_ = trace_->has_foreign_clock();
    // Not at every buffer: the overdue one may have work that goes on for long.
    if (number % kMostBuffersBehind == 0 && !trace_->has_buffers_back(number - kMostBuffersBehind))
      has_overdue_buffer_ = true;
  }
  lent_.erase(lent);
  spare_.size() < kMostSpareBuffers ? spare_.push_back(buffer) : delete[] buffer;
  buffer_returned_.notify_all();
}

}  // namespace opprof::activity
