#pragma once

#include "core/call/finished_call.h"
#include "core/session.h"

namespace opprof {

// The commonest call, for ops that take nanoseconds: it runs once on the host, and is inside no other. So it
// needs no part in the ledger. A `Call` can take its time in, to find its record.
class QuickCall {
 public:
  static bool is_possible(const ThreadState& thread) {
    const Session& session = thread.session_;
    return thread.open_calls_ == 0 && thread.epoch_ == session.epoch() &&
           !session.options_.flush_cache.get() && !session.options_.record_cache.get();
  }

  [[gnu::always_inline]] void start(ThreadState& thread) {
    ++thread.open_calls_;
    epoch_ = thread.epoch_;
    occupied_before_ns_ = thread.ledger_.occupied_ns;
    started_ns_ = thread.session_.clock_.now_ns();
  }

  // False if the session has stopped or started again since.
  [[gnu::always_inline]] bool stop(ThreadState& thread) {
    Session& session = thread.session_;
    const int64_t span_ns = session.clock_.now_ns() - started_ns_ - session.clock_cost_ns_;
    --thread.open_calls_;
    if (thread.paused_at_ns_ >= started_ns_) thread.absorb_pause();
    elapsed_ns_ = std::max<int64_t>(0, span_ns - (thread.ledger_.occupied_ns - occupied_before_ns_));
    return session.epoch() == epoch_ && !session.is_stopped();
  }

  [[gnu::always_inline]] void record(ThreadState& thread, Record& record, const Cost& cost) const {
    const int64_t ns = elapsed_ns_;
    record.update([&](Statistics& info) { add_call(info, cost, {ns, ns, ns, ns}); });
    thread.add_event(record, started_ns_, ns);
  }

  int64_t started_ns() const { return started_ns_; }
  int64_t elapsed_ns() const { return elapsed_ns_; }

 private:
  int64_t started_ns_ = 0;
  int64_t elapsed_ns_ = 0;
  int64_t occupied_before_ns_ = 0;
  uint32_t epoch_ = 0;
};

}  // namespace opprof
