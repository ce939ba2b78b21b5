// Reports the data of NumPy's arrays to the memory log. All of it needs the GIL.
#pragma once

#include "core/records/key.h"

namespace opprof::numpy {

// Wraps the functions inside NumPy's default allocator. A handler of our own would hold in one context only,
// and each array would keep it for life. This way every thread is seen, and no array knows.
void watch_allocations();
void unwatch_allocations();

// While it lives, what the thread allocates is this op's. With `is_wanted` false it does nothing.
class AllocatingOp {
 public:
  AllocatingOp(OpId op, bool is_wanted) : is_wanted_(is_wanted), outer_(is_wanted ? enter(op) : 0) {}
  AllocatingOp(const AllocatingOp&) = delete;
  AllocatingOp& operator=(const AllocatingOp&) = delete;
  ~AllocatingOp() {
    if (is_wanted_) leave(outer_);
  }

 private:
  static OpId enter(OpId op);
  static void leave(OpId outer);

  bool is_wanted_;
  OpId outer_;
};

}  // namespace opprof::numpy
