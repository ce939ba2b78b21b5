// Measuring one call of an op.
#pragma once

#include <algorithm>
#include <memory>

#include "core/cost.h"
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

// An adapter's account of a call that has ended.
struct Description {
  OpId op = 0;
  Dtypes dtypes;
  Layout layout = Layout::kUnknown;
  StackId stack = 0;
  ScopeId scope = 0;
  Shape shape;
  Cost cost;
  Once once = Once::kNo;
  bool is_relay = false;
  bool failed = false;
  bool gil_was_taken = false;  // by another thread, during the call
};

// In order: repeat_before, start, the program's own call, stop, repeat_after, record.
// Only start and stop are required. A call belongs to the thread that made it.
class Call {
 public:
  explicit Call(ThreadState& thread) : Call(thread, thread.session().host(), kHostDevice, nullptr) {}

  Call(ThreadState& thread, Device& device, DeviceId device_id, Stream stream)
      : thread_(&thread),
        session_(thread.session_),
        device_(device),
        stream_(stream),
        before_(thread.ledger_),
        device_id_(device_id),
        is_nested_(thread.open_calls_ > 0) {
    if (thread.epoch_ != session_.epoch()) session_.join(thread);
    epoch_ = thread.epoch_;
    ++thread.open_calls_;
    // A relay above must not be charged for our bookkeeping.
    if (is_nested_) entered_ns_ = session_.clock_.now_ns();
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
    if (!device_.is_host()) start_stamp_ = device_.stamp(stream_);
    started_ns_ = session_.clock_.now_ns();
  }

  void stop() {
    ended_ns_ = session_.clock_.now_ns();
    if (!device_.is_host()) device_ns_ = device_.elapsed_ns(start_stamp_, device_.stamp(stream_));
  }

  // Under `rerun=auto` an op's first call has to run before its time, and so its allowance, is known.
  void repeat_after(Repeater& repeater);

  // Whether calls were recorded between start and stop.
  bool has_children() const { return thread_->ledger_.calls != before_.calls; }

  void record(const Description& description);

  // For a call that ends on another thread, whose own may be gone.
  void abandon() { thread_ = nullptr; }

 private:
  struct ExtraRuns {
    Spread timed;
    int64_t first_ns = 0;
    bool followed_own_call = false;
  };

  int64_t host_ns() const { return std::max<int64_t>(0, ended_ns_ - started_ns_ - session_.clock_cost_ns_); }
  bool is_current() const {
    return session_.epoch() == epoch_ && session_.state_.get() != Session::State::kStopped;
  }

  template <class WantsMore>
  void run_extra(Repeater& repeater, const WantsMore& wants_more);
  void run_within_allowance(Repeater& repeater);
  Record* find_record(const Description& description);

  ThreadState* thread_;
  Session& session_;
  Device& device_;
  Stream stream_;
  Ledger before_;
  std::unique_ptr<ExtraRuns> extra_;
  int64_t entered_ns_ = 0;
  int64_t started_ns_ = 0;
  int64_t ended_ns_ = 0;
  Stamp start_stamp_ = 0;
  int64_t device_ns_ = 0;
  uint32_t epoch_ = 0;
  DeviceId device_id_;
  bool is_nested_;
  bool awaits_estimate_ = false;
};

}  // namespace opprof
