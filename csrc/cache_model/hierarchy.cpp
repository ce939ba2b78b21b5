#include "cache_model/hierarchy.h"

#include <utility>

namespace opprof::cache {

Hierarchy::Hierarchy(const Geometry& geometry)
    : geometry_(geometry), tlb_(geometry.tlb.size, geometry.tlb.ways, geometry.page_bytes) {
  for (const Geometry::Level& cache : geometry.caches) {
    caches_.emplace_back(cache.size / geometry.line_bytes, cache.ways, geometry.line_bytes);
  }
}

void Hierarchy::empty() {
  tlb_.empty();
  for (Level& cache : caches_) cache.empty();
  waiting_ = 0;
  misses_ = {};
  work_ = 0;
}

void Hierarchy::drain() {
  const auto look_up = [&](Level& level, size_t count, uint64_t* missed, int64_t& misses) {
    const size_t missed_count = level.filter(batch_.data(), count, missed);
    misses += static_cast<int64_t>(missed_count);
    work_ += static_cast<int64_t>(count) * level.lookup_cost();
    return missed_count;
  };
  size_t count = std::exchange(waiting_, 0);
  look_up(tlb_, count, missed_pages_.data(), misses_[0]);
  for (size_t at = 0; at < caches_.size(); ++at)
    count = look_up(caches_[at], count, batch_.data(), misses_[1 + at]);
}

}  // namespace opprof::cache
