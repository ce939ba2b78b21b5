// Tasks and greenlets can hold several user ops open on one thread with none inside another. The core takes
// any call that ends during another for its child, so their times are worked out here.
#pragma once

#include <memory>
#include <optional>

#include "core/call/call.h"

namespace opprof::python {

// One execution of a user's op. Each moment that no recorded op has taken goes in equal parts to the open
// executions that have none inside them. It needs the GIL.
class TimeShare {
 public:
  // `outer` is the execution that the running code is inside, or null.
  TimeShare(ThreadState& thread, std::shared_ptr<TimeShare> outer);

  // Nothing if all executions during this one were nested. `thread` is null if it ends on another one.
  std::optional<Call::Overlap> close(ThreadState* thread);
  // Call it once the call has been recorded and destroyed, so that its time is not shared out again.
  void skip_bookkeeping(ThreadState& thread) { clocks_->free_at_ns = free_ns(thread); }

 private:
  // One thread's. An execution reads the sums when it becomes an innermost one, and when it ceases to be.
  struct Clocks {
    int64_t free_at_ns = 0;
    Call::Overlap sums;
    int64_t innermost_count = 0;
    uint64_t overlaps = 0;
  };

  static int64_t free_ns(ThreadState& thread) {
    return thread.session().clock().now_ns() - thread.occupied_ns();
  }
  void advance(ThreadState& thread);
  void count_as_innermost(int64_t sign);

  std::shared_ptr<Clocks> clocks_;
  std::shared_ptr<TimeShare> outer_;
  Call::Overlap own_;
  uint64_t overlaps_before_;
  int64_t inner_count_ = 0;  // those that are open, or hold one that is
  bool is_open_ = true;
};

}  // namespace opprof::python
