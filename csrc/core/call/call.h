// Measuring one call of an op.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "core/call/description.h"
#include "core/call/meter.h"
#include "core/call/pending_calls.h"
#include "core/session.h"

namespace opprof {

class TracedRun;

// How an adapter runs a call again without touching what the program can see.
// A member that returns false ends the extra runs, and the call counts as run once.
class Repeater {
 public:
  virtual ~Repeater() = default;

  // Names the op and its size, for `rerun=auto`.
  virtual uint64_t rerun_key() const = 0;

  // Whether the operands are still as they were after the program's own call.
  virtual bool can_follow_own_call() const { return false; }

  virtual bool open() { return true; }
  virtual bool prepare_run() { return true; }
  virtual bool run() = 0;  // the only one that is timed
  virtual void discard_result() {}
  virtual void close() {}  // also after a failed open
};

// Where a call's work is queued. `id` is what Session::device_id gave.
struct Queue {
  Device* device;
  DeviceId id;
  Stream stream;
};

// In order: time_on or await_children, repeat_before, start, the program's own call, stop, repeat_after,
// record. Only start and stop are required. A call belongs to the thread that made it.
class Call {
 public:
  enum class Timing : uint8_t {
    kAlways,
    kIfUsed,   // on the host, unless note_device_work is called
    kWaiting,  // the host only waits for the device, so the call has no device time
  };

  explicit Call(ThreadState& thread)
      : thread_(&thread),
        session_(thread.session_),
        before_(thread.ledger_),
        is_nested_(thread.open_calls_ > 0) {
    if (thread.epoch_ != session_.epoch()) session_.join(thread);
    epoch_ = thread.epoch_;
    thread.is_bookkeeping_.set(true);
    ++thread.open_calls_;
    // A relay above must not be charged for our bookkeeping.
    if (is_nested_) entered_ns_ = session_.clock_.now_ns();
  }

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    if (async_) end_async();
    if (thread_ == nullptr) return;
    --thread_->open_calls_;
    thread_->is_bookkeeping_.set(false);
    // Where coroutines interleave, a call that began alone may end inside another.
    const int64_t span_ns = is_nested_ ? session_.clock_.now_ns() - entered_ns_ : ended_ns_ - started_ns_;
    thread_->ledger_.occupied_ns = std::max(thread_->ledger_.occupied_ns, before_.occupied_ns + span_ns);
  }

  // The call's time is then the device's. If the device fails, the call is left out with a note.
  void time_on(const Queue& queue, Timing timing);

  // During a run: work is about to be queued. A call is timed on the first queue that it uses.
  void note_device_work(const Queue& queue);

  // During a run on a device: the time between these is reported apart.
  void begin_compiling();
  void end_compiling();

  // For a call that does not own its work, and so may have calls on a device below it.
  void await_children() {
    if (session_.expects_devices_.get()) open_relay();
  }

  // Counts the thread's page faults in the call's first execution. It costs two system calls.
  void watch_page_faults();

  void repeat_before(Repeater& repeater);

  void start() {
    if (async_ || session_.options_.flush_cache.get()) begin_run(Run::kOwn);
    if (session_.options_.record_cache.get()) start_meter();
    thread_->is_bookkeeping_.set(false);
    started_ns_ = session_.clock_.now_ns();
  }

  void stop() {
    ended_ns_ = session_.clock_.now_ns();
    thread_->is_bookkeeping_.set(true);
    if (meter_) stop_meter();
    if (async_) end_own_run();
  }

  // In place of start and stop, for a call that has run elsewhere.
  void set_measured_time(const Queue& queue, int64_t start_ns, int64_t elapsed_ns);

  int64_t ended_ns() const { return ended_ns_; }
  int64_t elapsed_ns() const { return host_ns(started_ns_, ended_ns_); }

  // Under `rerun=auto` an op's first call has to run before its time, and so its allowance, is known.
  void repeat_after(Repeater& repeater);

  // Whether calls were recorded between start and stop.
  bool has_children() const { return thread_->ledger_.calls != before_.calls; }

  // The times of a call that was open together with others on its thread, without being inside them.
  struct Overlap {
    int64_t self_ns = 0;
    int64_t share_ns = 0;  // `self_ns`, with each moment divided among the calls that were open
  };

  // The calls that ended during this one were another coroutine's. Their time is still not this call's.
  void disown_children() {
    const int64_t occupied_ns = before_.occupied_ns;
    before_ = thread_->ledger_;
    before_.occupied_ns = occupied_ns;
  }

  // Null if the session has stopped or started again since the call began.
  Record* record(const Description& description, const Overlap* overlap = nullptr);

  // The record that `record` would add to, if the thread has it already.
  [[gnu::always_inline]] Record* known_record(const Description& description) const {
    if (!is_current()) return nullptr;
    const auto* known =
        thread_->records_.find(description.key(kHostDevice, session_.options_.record_shape.get()));
    return known != nullptr ? known->get() : nullptr;
  }

  // Whether the call ran once, on the host, with no other call inside it.
  bool is_plain() const {
    return !extra_ && !async_ && !meter_ && faults_ == Faults::kIgnored && !has_children() &&
           thread_->ledger_.occupied_ns == before_.occupied_ns;
  }

  // Adds a plain call to the record of an earlier one. That record must be from the thread's current
  // table_id.
  [[gnu::always_inline]] void record_again(Record& record, const Cost& cost) {
    if (!is_current()) return;
    const int64_t ns = host_ns(started_ns_, ended_ns_);
    thread_->ledger_.add(ns, ns);
    thread_->ops_ns_.add(ns);
    record.update([&](Statistics& statistics) { add_call(statistics, cost, {ns, ns, ns, ns}); });
    thread_->add_event(record, started_ns_, ns);
  }

  // For a call that ends on another thread. The thread that began it may have ended.
  void abandon() { thread_ = nullptr; }

 private:
  enum class Run : uint8_t { kWarmup, kRerun, kOwn };
  enum class Faults : uint8_t { kIgnored, kWatched, kCounted };

  // From the previous op on the stream to this call.
  struct Gap {
    Stamps before;
    Stamps after;
    int64_t most_idle_ns;
  };

  // What a call needs only if it has to do with a device.
  struct Async {
    std::shared_ptr<PendingCalls> pending;
    std::shared_ptr<PendingRelay> relay;
    Queue queue{};
    Timing timing = Timing::kIfUsed;
    Stamps stamps;               // of the run that is under way
    int64_t paused_ns = 0;       // the host's time in that run that is not the op's
    std::unique_ptr<Hold> hold;  // on the stream, during that run
    bool wants_hold = false;
    bool hold_has_expired = false;  // in the last run
    std::optional<Gap> gap;
    std::shared_ptr<TracedRun> traced;  // the program's own run, if the driver's records time it
    int64_t own_launch_ns = 0;
    int64_t own_paused_ns = 0;
    int64_t own_device_ns = 0;  // if it was waited for
    int64_t compile_ns = 0;
    int64_t compiling_since_ns = 0;
    bool has_failed = false;
    NoRerunReason once = NoRerunReason::kNo;
  };

  int64_t host_ns(int64_t from_ns, int64_t to_ns) const {
    return std::max<int64_t>(0, to_ns - from_ns - session_.clock_cost_ns_);
  }
  bool is_current() const {
    return session_.epoch() == epoch_ && session_.state_.get() != Session::State::kStopped;
  }
  bool is_on_device() const { return async_ && async_->timing != Timing::kIfUsed; }
  bool has_stamps() const { return async_ && async_->timing == Timing::kAlways; }
  bool device_has_failed() const { return async_ && async_->has_failed; }

  void start_meter();
  void stop_meter();
  void count_page_faults();
  void add_page_faults(Record& record);

  Async& async();
  void open_relay();
  void close_relay(FinishedCall finished);
  void end_async();

  template <class Work>
  void as_extra_time(const Work& work) {
    const Depth::Entered marked(thread_->extra_work_);
    const int64_t began_ns = session_.clock_.now_ns();
    work();
    if (is_current()) thread_->extra_ns_.add(session_.clock_.now_ns() - began_ns);
  }

  // Does nothing once the run has met a failure.
  template <class Work>
  void with_device(const Work& work) {
    try {
      if (!async_->has_failed) work(*async_->queue.device);
    } catch (const DeviceError& error) {
      async_->has_failed = true;
      session_.note_failure(async_->queue.device->name(), error.what());
    }
  }

  void begin_run(Run run);
  void begin_on_device();
  void flush_caches(Device& device, Stream stream);
  void add_stamp();
  int64_t end_on_device(int64_t run_host_ns);
  void wait_as_sync_asks(Device& device);
  void end_own_run();

  void look_for_gap();
  void end_gap_here();
  void note_stream_end(const Stamps& stamps, int64_t queued_at_ns);
  OpId between_ops();
  void record_gap(const Description& next);

  struct Series;
  void wait_for_queued(Series& series);
  void choose_hold(uint64_t rerun_key, bool follows_a_run);
  bool run_once(Repeater& repeater, Series& series, int64_t done);
  template <class WantsMore>
  void run_extra(Repeater& repeater, size_t batch, const WantsMore& wants_more);
  void run_within_allowance(Repeater& repeater);
  Key key_of(const Description& description) const;
  Record* find_record(const Description& description);

  ThreadState* thread_;
  Session& session_;
  Ledger before_;
  std::unique_ptr<ExtraRuns> extra_;
  std::unique_ptr<Async> async_;
  std::unique_ptr<Meter> meter_;
  int64_t entered_ns_ = 0;
  int64_t started_ns_ = 0;
  int64_t ended_ns_ = 0;
  int64_t page_faults_ = 0;  // the thread's so far, and then the call's
  uint32_t epoch_ = 0;
  Faults faults_ = Faults::kIgnored;
  Run run_ = Run::kOwn;
  bool is_nested_;
  bool awaits_estimate_ = false;
};

}  // namespace opprof
