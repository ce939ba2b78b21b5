#include "memory/usage.h"

#include <algorithm>

namespace opprof {

void LiveBytesSeries::note(int64_t at_ns, int64_t live_bytes) {
  const auto position = [&] { return static_cast<size_t>(std::max<int64_t>(at_ns, 0)) >> step_bits_; };
  while (position() >= kMostSteps) widen_steps();
  if (position() >= steps_.size()) {
    const int64_t held_bytes = steps_.empty() ? 0 : steps_.back().last_bytes;
    steps_.resize(position() + 1, {held_bytes, held_bytes});
  }
  steps_.back() = {std::max(steps_.back().most_bytes, live_bytes), live_bytes};
}

void LiveBytesSeries::widen_steps() {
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
  blocks_.insert({address}, {bytes, site, peaks_, false, false});
  sites_[site].allocated.count += 1;
  sites_[site].allocated.bytes += std::max<int64_t>(0, bytes - moved_bytes);
  change(site, 1, bytes, at_ns);
}

int64_t MemoryUsage::remove(uintptr_t address, int64_t at_ns) {
  const Block* found = blocks_.find({address});
  if (found == nullptr) return 0;
  const Block block = *found;
  blocks_.erase({address});
  if (block.is_earlier) {
    settled(block.site).live_earlier_bytes -= block.bytes;
    return 0;
  }
  change(block.site, -1, -block.bytes, at_ns);
  return block.bytes;
}

void MemoryUsage::note_use(uintptr_t address, MemoryKind kind, ScopeId layer, int64_t earlier_bytes) {
  const Block* found = blocks_.find({address});
  if (found == nullptr) {
    if (earlier_bytes <= 0) return;
    const size_t site = site_of({0, 0, layer, kind});
    blocks_.insert({address}, {earlier_bytes, site, 0, true, layer != 0});
    settled(site).live_earlier_bytes += earlier_bytes;
    sites_[site].earlier_bytes += earlier_bytes;
    return;
  }
  Block block = *found;
  SiteKey key = sites_[block.site].key;
  const bool gets_layer = kind == MemoryKind::kParameter && layer != 0 && !block.has_layer;
  if (kind <= key.kind && !gets_layer) return;
  key.kind = kind;
  if (gets_layer) key.scope = layer;
  block.has_layer = block.has_layer || gets_layer;
  move(address, block, key);
}

MemoryKind MemoryUsage::kind_of(uintptr_t address) const {
  const Block* const block = blocks_.find({address});
  return block != nullptr ? sites_[block->site].key.kind : MemoryKind::kUnknown;
}

void MemoryUsage::set_kind(uintptr_t address, MemoryKind kind) {
  const Block* const block = blocks_.find({address});
  if (block == nullptr) return;
  SiteKey key = sites_[block->site].key;
  key.kind = kind;
  move(address, *block, key);
}

void MemoryUsage::move(uintptr_t address, Block block, SiteKey key) {
  const auto count = [&](int64_t sign) {
    LazySite& site = settled(block.site);
    const auto add_to = [&](Blocks& blocks) {
      blocks = {blocks.count + sign, blocks.bytes + (sign * block.bytes)};
    };
    if (block.is_earlier) {
      site.live_earlier_bytes += sign * block.bytes;
      site.earlier_bytes += sign * block.bytes;
      return;
    }
    add_to(site.allocated);
    add_to(site.live);
    if (peaks_ > block.peaks_before) add_to(site.at_peak);
  };
  const size_t target = site_of(key);
  count(-1);
  block.site = target;
  count(1);
  blocks_.erase({address});
  blocks_.insert({address}, block);
}

MemoryUsage::Summary MemoryUsage::summary() const {
  std::vector<Site> all;
  all.reserve(sites_.size());
  for (const LazySite& site : sites_) {
    const Site now = site.saved_peak == peaks_
                         ? static_cast<const Site&>(site)
                         : Site{site.key, site.allocated, site.live, site.live, site.live_earlier_bytes};
    // All of a site's blocks may have moved to others.
    if (now.allocated.count > 0 || now.earlier_bytes > 0) all.push_back(now);
  }
  return {peak_bytes_, peak_at_ns_, series_, std::move(all)};
}

size_t MemoryUsage::site_of(SiteKey key) {
  if (const size_t* known = site_positions_.find(key)) return *known;
  if (sites_.size() >= kSitesWithStacks && (key.stack != 0 || key.scope != 0))
    return site_of({key.op, 0, 0, key.kind});
  sites_.emplace_back().key = key;
  return site_positions_.insert(key, sites_.size() - 1);
}

MemoryUsage::LazySite& MemoryUsage::settled(size_t site) {
  LazySite& changed = sites_[site];
  if (changed.saved_peak != peaks_) {
    changed.saved_peak = peaks_;
    changed.at_peak = changed.live;
    changed.earlier_bytes = changed.live_earlier_bytes;
  }
  return changed;
}

void MemoryUsage::change(size_t site, int64_t count, int64_t bytes, int64_t at_ns) {
  LazySite& changed = settled(site);
  changed.live.count += count;
  changed.live.bytes += bytes;
  live_bytes_ += bytes;
  if (live_bytes_ > peak_bytes_) {
    peak_bytes_ = live_bytes_;
    peak_at_ns_ = at_ns;
    ++peaks_;
  }
  series_.note(at_ns, live_bytes_);
}

}  // namespace opprof
