#pragma once

#include "core/call/call.h"

namespace opprof {

// Times a call whose record is known already, at a fraction of a `Call`'s cost. It runs once, on the host.
class QuickCall {
 public:
  // Where it may be inside another op, the caller must hold a `Bookkeeping`.
  static bool is_possible(const ThreadState& thread, bool may_nest = false) {
    const Session& session = thread.session_;
    return (may_nest || thread.open_calls_ == 0) && thread.epoch_ == session.epoch() &&
           !session.options_.flush_cache.get() && !session.options_.record_cache.get();
  }

  // While it lives, an op further out is not charged for the thread's time.
  class Bookkeeping {
   public:
    [[gnu::always_inline]] explicit Bookkeeping(ThreadState& thread) : thread_(thread) {
      if (thread.open_calls_ > 0) offset_ns_ = thread.ledger_.occupied_ns - thread.session_.clock_.now_ns();
    }
    Bookkeeping(const Bookkeeping&) = delete;
    Bookkeeping& operator=(const Bookkeeping&) = delete;
    [[gnu::always_inline]] ~Bookkeeping() {
      int64_t& occupied_ns = thread_.ledger_.occupied_ns;
      if (offset_ns_) occupied_ns = std::max(occupied_ns, *offset_ns_ + thread_.session_.clock_.now_ns());
    }

   private:
    ThreadState& thread_;
    std::optional<int64_t> offset_ns_;
  };

  QuickCall() = default;

  // Starts the timing.
  [[gnu::always_inline]] explicit QuickCall(ThreadState& thread)
      : before_(thread.ledger_), clock_(&thread.session_.clock_), epoch_(thread.epoch_) {
    ++thread.open_calls_;
    started_ns_ = clock_->now_ns();
  }

  [[gnu::always_inline]] void start(ThreadState& thread) { *this = QuickCall(thread); }

  // False if the session has stopped or started again since.
  [[gnu::always_inline]] bool stop(ThreadState& thread) {
    const int64_t ended_ns = clock_->now_ns();
    const Session& session = thread.session_;
    span_ns_ = ended_ns - started_ns_ - session.clock_cost_ns_;
    --thread.open_calls_;
    if (thread.paused_at_ns_ >= started_ns_) thread.absorb_pause();
    elapsed_ns_ = std::max<int64_t>(0, span_ns_ - (thread.ledger_.occupied_ns - before_.occupied_ns));
    return session.epoch() == epoch_ && !session.is_stopped();
  }

  bool has_children(const ThreadState& thread) const { return thread.ledger_.calls != before_.calls; }

  [[gnu::always_inline]] void record(ThreadState& thread, Record& record, const Cost& cost) const {
    const int64_t ns = elapsed_ns_;
    record.update([&](Statistics& statistics) { add_call(statistics, cost, {ns, ns, ns, ns}); });
    thread.ops_ns_.add(ns);
    thread.add_event(record, started_ns_, ns);
    if (thread.open_calls_ == 0) return;
    thread.ledger_.add(ns, ns);
    thread.ledger_.occupied_ns += ns;
  }

  // In place of `record`, for a call that has children.
  void record_relay(ThreadState& thread, Record& record) const {
    const int64_t ns = elapsed_ns_;
    const int64_t total_ns = ns + thread.ledger_.total_ns - before_.total_ns;
    record.update([&](Statistics& statistics) { add_call(statistics, {}, {total_ns, total_ns, ns, ns}); });
    thread.ops_ns_.add(ns);
    thread.add_event(record, started_ns_, span_ns_);
    thread.ledger_.add(ns, ns);
    thread.ledger_.occupied_ns += ns;
  }

  // In place of `record`: gives `finish` the `Call` that would have timed this call.
  template <class Finish>
  void finish_as_call(ThreadState& thread, const Finish& finish) const {
    const Ledger now = std::exchange(thread.ledger_, before_);
    Call call(thread);
    thread.ledger_ = now;
    call.set_measured_time({&thread.session_.host(), kHostDevice, nullptr}, started_ns_, span_ns_);
    finish(call);
  }

  int64_t started_ns() const { return started_ns_; }
  int64_t elapsed_ns() const { return elapsed_ns_; }

 private:
  Ledger before_;
  Clock* clock_ = nullptr;
  int64_t started_ns_ = 0;
  int64_t span_ns_ = 0;
  int64_t elapsed_ns_ = 0;  // the span, less pauses and inner calls
  uint32_t epoch_ = 0;
};

}  // namespace opprof
