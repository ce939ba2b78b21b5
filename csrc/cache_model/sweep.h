#pragma once

#include <array>

#include "cache_model/hierarchy.h"
#include "cache_model/walk.h"

namespace opprof::cache {

// Turns a walk's steps into addresses, row by row of its innermost loop. It knows nothing of buffers.
class Sweep {
 public:
  // Both must outlive it.
  Sweep(const Walk& walk, Hierarchy& hierarchy);

  // The steps from `first` up to `end`.
  void run(int64_t first, int64_t end);

  // Where packed lanes are, in items from their start.
  void set_packed_items(int64_t items) { packed_items_ = static_cast<uint64_t>(items); }

 private:
  using Addresses = std::array<uint64_t, kMostLanes>;

  void run_row(const Addresses& starts, int64_t steps);

  template <size_t kLanes>
  void run_even_row(const Addresses& starts, int64_t steps);
  void run_indexed_row(const Addresses& starts, int64_t steps);
  void run_any_row(const Addresses& starts, int64_t steps);

  uint64_t looked_up(const Lane& lane, const Addresses& places) const;
  void touch_lines(uint64_t address, int64_t bytes);

  const Walk& walk_;
  Hierarchy& hierarchy_;
  uint64_t line_bytes_;
  Addresses strides_{};  // within a row
  uint64_t packed_items_ = 0;
  bool has_whole_items_ = true;  // none lies across two lines
  bool has_even_rows_ = true;    // each lane has one stride in a row
  bool may_skip_repeats_;        // a step on the same lines as the last cannot miss, and changes nothing
};

}  // namespace opprof::cache
