// Measuring one call of an op.
#pragma once

#include <algorithm>
#include <memory>

#include "core/description.h"
#include "core/session.h"

namespace opprof {

// How an adapter runs a call again without touching what the program can see.
// A member that returns false ends the extra runs, and the call counts as run once.
class Repeater {
 public:
  virtual ~Repeater() = default;

  // Names the op and its size, for `rerun=auto`.
  virtual uint64_t variety() const = 0;

  // Whether the operands are still as they were after the program's own call.
  virtual bool can_follow_own_call() const { return false; }

  virtual bool open() { return true; }
  virtual bool prepare_run() { return true; }
  virtual bool run() = 0;  // the only one that is timed
  virtual void discard_result() {}
  virtual void close() {}  // also after a failed open
};

// In order: repeat_before, start, the program's own call, stop, repeat_after, record.
// Only start and stop are required. A call belongs to the thread that made it.
class Call {
 public:
  // A call on the host.
  explicit Call(ThreadState& thread)
      : thread_(&thread),
        session_(thread.session_),
        before_(thread.ledger_),
        is_nested_(thread.open_calls_ > 0) {
    if (thread.epoch_ != session_.epoch()) session_.join(thread);
    epoch_ = thread.epoch_;
    ++thread.open_calls_;
    // A relay above must not be charged for our bookkeeping.
    if (is_nested_) entered_ns_ = session_.clock_.now_ns();
  }

  // `id` is what Session::add_device gave for `device`.
  Call(ThreadState& thread, Device& device, DeviceId id, Stream stream) : Call(thread) {
    device_ = &device;
    device_id_ = id;
    stream_ = stream;
  }

  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    if (thread_ == nullptr) return;
    --thread_->open_calls_;
    // Where coroutines interleave, a call that began alone may end inside another.
    const int64_t span_ns = is_nested_ ? session_.clock_.now_ns() - entered_ns_ : ended_ns_ - started_ns_;
    thread_->ledger_.occupied_ns = std::max(thread_->ledger_.occupied_ns, before_.occupied_ns + span_ns);
  }

  void repeat_before(Repeater& repeater);

  void start() {
    if (device_ != nullptr) start_stamp_ = device_->stamp(stream_);
    started_ns_ = session_.clock_.now_ns();
  }

  void stop() {
    ended_ns_ = session_.clock_.now_ns();
    if (device_ != nullptr) device_ns_ = device_->elapsed_ns(start_stamp_, device_->stamp(stream_));
  }

  // Under `rerun=auto` an op's first call has to run before its time, and so its allowance, is known.
  void repeat_after(Repeater& repeater);

  // Whether calls were recorded between start and stop.
  bool has_children() const { return thread_->ledger_.calls != before_.calls; }

  // Null if the session has stopped or started again since the call began.
  Record* record(const Description& description);

  // Whether it ran once, on the host, with nothing inside it.
  bool is_plain() const {
    return !extra_ && device_ == nullptr && !has_children() &&
           thread_->ledger_.occupied_ns == before_.occupied_ns;
  }

  // For a plain call that is like an earlier one, made while the thread had the ticket that it has now.
  [[gnu::always_inline]] void record_again(Record& record, const Cost& cost) {
    if (!is_current()) return;
    const int64_t ns = host_ns();
    record.update([&](Info& info) { add(info, cost, {ns, ns, ns, ns}); });
  }

  // For a call that ends on another thread, whose own may be gone.
  void abandon() { thread_ = nullptr; }

 private:
  struct ExtraRuns {
    Spread timed;
    int64_t first_ns = 0;
    bool followed_own_call = false;
  };

  struct Times {
    int64_t own_run_ns;
    int64_t total_ns;
    int64_t self_ns;
    int64_t program_ns;
  };

  int64_t host_ns() const { return std::max<int64_t>(0, ended_ns_ - started_ns_ - session_.clock_cost_ns_); }
  bool is_current() const {
    return session_.epoch() == epoch_ && session_.state_.get() != Session::State::kStopped;
  }

  template <class WantsMore>
  void run_extra(Repeater& repeater, const WantsMore& wants_more);
  void run_within_allowance(Repeater& repeater);
  Record* find_record(const Description& description);

  [[gnu::always_inline]] void add(Info& info, const Cost& cost, const Times& times) {
    Ledger& ledger = thread_->ledger_;
    ledger.calls += 1;
    ledger.total_ns += times.self_ns;
    ledger.first_runs_ns += times.program_ns;

    Totals& totals = info.totals;
    totals.calls.add(1);
    totals.total_ns.add(times.total_ns);
    totals.self_ns.add(times.self_ns);
    totals.program_ns.add(times.program_ns);
    // The key's traits say which of these mean anything.
    totals.bytes_in.add(cost.known_bytes_in());
    totals.bytes_out.add(cost.known_bytes_out());
    totals.flops.add(std::max(cost.flops, 0.0));
    info.spread.add(times.own_run_ns);
  }

  ThreadState* thread_;
  Session& session_;
  Device* device_ = nullptr;  // null for the host, whose ops the clock times
  Stream stream_ = nullptr;
  Ledger before_;
  std::unique_ptr<ExtraRuns> extra_;
  int64_t entered_ns_ = 0;
  int64_t started_ns_ = 0;
  int64_t ended_ns_ = 0;
  Stamp start_stamp_ = 0;
  int64_t device_ns_ = 0;
  uint32_t epoch_ = 0;
  DeviceId device_id_ = kHostDevice;
  bool is_nested_;
  bool awaits_estimate_ = false;
};

}  // namespace opprof
