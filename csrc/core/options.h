#pragma once

#include "core/cell.h"

namespace opprof {

// The flags that the core obeys. They may change while it records.
struct Options {
  static constexpr int kAutoRerun = -1;

  Cell<int> warmup;
  Cell<int> rerun;
  Cell<int> stack_depth{1};
  Cell<bool> record_shape;
  Cell<bool> record_peek;
  Cell<bool> hide_relay;
  Cell<bool> sync;
  Cell<bool> flush_cache;

  bool wants_extra_runs() const { return warmup.get() != 0 || rerun.get() != 0; }
};

}  // namespace opprof
