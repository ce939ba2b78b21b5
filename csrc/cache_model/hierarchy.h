// The modelled caches and TLB together.
#pragma once

#include <array>
#include <vector>

#include "cache_model/geometry.h"
#include "cache_model/level.h"

namespace opprof::cache {

// The misses of the TLB, then those of each cache.
using Misses = std::array<int64_t, 1 + kMostLevels>;

// Addresses are gathered in batches, so that each level runs one tight loop. A cache sees what the one before
// it missed. A write is a read: it brings its line in.
class Hierarchy {
 public:
  static constexpr size_t kBatch = 1024;

  explicit Hierarchy(const Geometry& geometry);

  const Geometry& geometry() const { return geometry_; }

  // Empties every level, and sets the counts to 0.
  void empty();

  // Room for up to kBatch addresses. Pass the end of those that were written to `take`.
  uint64_t* room_for(size_t count) {
    if (waiting_ + count > batch_.size()) drain();
    return &batch_[waiting_];
  }
  void take(const uint64_t* end) { waiting_ = static_cast<size_t>(end - batch_.data()); }

  const Misses& misses() {
    drain();
    return misses_;
  }

  // What the model has cost so far, in lookups. Unlike a clock, it makes a sampled figure repeatable.
  int64_t work() const { return work_; }
  void add_work(int64_t lookups) { work_ += lookups; }

 private:
  void drain();

  Geometry geometry_;
  Level tlb_;
  std::vector<Level> caches_;
  std::array<uint64_t, 2 * kBatch> batch_{};
  std::array<uint64_t, 2 * kBatch> missed_pages_{};
  size_t waiting_ = 0;
  Misses misses_{};
  int64_t work_ = 0;
};

}  // namespace opprof::cache
