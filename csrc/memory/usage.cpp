#include "memory/usage.h"

#include <algorithm>

namespace opprof {

void MemoryCourse::note(int64_t at_ns, int64_t live_bytes) {
  const auto position = [&] { return static_cast<size_t>(std::max<int64_t>(at_ns, 0)) >> step_bits_; };
  while (position() >= kMostSteps) widen_steps();
  if (position() >= steps_.size()) {
    const int64_t held_bytes = steps_.empty() ? 0 : steps_.back().last_bytes;
    steps_.resize(position() + 1, {held_bytes, held_bytes});
  }
  steps_.back() = {std::max(steps_.back().most_bytes, live_bytes), live_bytes};
}

void MemoryCourse::widen_steps() {
  for (size_t at = 0; at < steps_.size(); at += 2) {
    const Step later = steps_[std::min(at + 1, steps_.size() - 1)];
    steps_[at / 2] = {std::max(steps_[at].most_bytes, later.most_bytes), later.last_bytes};
  }
  steps_.resize((steps_.size() + 1) / 2);
  ++step_bits_;
}

void MemoryUsage::add(uintptr_t address, int64_t bytes, int64_t moved_bytes, SiteKey key, int64_t at_ns) {
  // If the address is already live, its earlier block was freed without our seeing it.
  remove(address, at_ns);
  const size_t site = site_of(key);
  blocks_.insert({address}, {bytes, site});
  sites_[site].allocated.count += 1;
  sites_[site].allocated.bytes += std::max<int64_t>(0, bytes - moved_bytes);
  change(site, 1, bytes, at_ns);
}

int64_t MemoryUsage::remove(uintptr_t address, int64_t at_ns) {
  const Block* found = blocks_.find({address});
  if (found == nullptr) return 0;
  const Block block = *found;
  blocks_.erase({address});
  change(block.site, -1, -block.bytes, at_ns);
  return block.bytes;
}

MemoryUsage::Summary MemoryUsage::summary() const {
  std::vector<Site> all;
  all.reserve(sites_.size());
  for (const LazySite& site : sites_) {
    all.push_back(
        {site.key, site.allocated, site.live, site.saved_peak == peaks_ ? site.at_peak : site.live});
  }
  return {peak_bytes_, peak_at_ns_, course_, std::move(all)};
}

size_t MemoryUsage::site_of(SiteKey key) {
  if (const size_t* known = site_positions_.find(key)) return *known;
  if (sites_.size() >= kSitesWithStacks && key.stack != 0) return site_of({key.op, 0});
  sites_.emplace_back().key = key;
  return site_positions_.insert(key, sites_.size() - 1);
}

void MemoryUsage::change(size_t site, int64_t count, int64_t bytes, int64_t at_ns) {
  LazySite& changed = sites_[site];
  if (changed.saved_peak != peaks_) {
    changed.saved_peak = peaks_;
    changed.at_peak = changed.live;
  }
  changed.live.count += count;
  changed.live.bytes += bytes;
  live_bytes_ += bytes;
  if (live_bytes_ > peak_bytes_) {
    peak_bytes_ = live_bytes_;
    peak_at_ns_ = at_ns;
    ++peaks_;
  }
  course_.note(at_ns, live_bytes_);
}

}  // namespace opprof
