#include "cache_model/level.h"

#include <algorithm>

namespace opprof::cache {

Level::Level(int64_t lines, int64_t ways, int64_t line_bytes) {
  sets_.count = static_cast<uint64_t>(lines / ways);
  sets_.ways = static_cast<unsigned>(ways);
  sets_.pitch = ways <= 4 ? 4 : (sets_.ways + 7) / 8 * 8;
  sets_.line_bits = static_cast<unsigned>(__builtin_ctzll(static_cast<uint64_t>(line_bytes)));
  sets_.set_bits = static_cast<unsigned>(__builtin_ctzll(sets_.count));
  blocks_.resize(((sets_.count * sets_.pitch) + 15) / 16);
  sets_.tags = reinterpret_cast<uint32_t*>(blocks_.data());
  filter_ = wide_filter(sets_);
  if (filter_ == nullptr) {
    filter_ = plain_filter(sets_);
    lookup_cost_ = 1 + ((ways + 7) / 8);
  }
  if (!sets_.are_power_of_two()) ++lookup_cost_;
}

size_t Level::filter(const uint64_t* addresses, size_t count, uint64_t* missed) {
  const size_t misses = filter_(sets_, addresses, count, missed);
  holds_many_ = holds_many_ || held_.size() + misses > sets_.count / 4;
  if (!holds_many_) held_.insert(held_.end(), missed, missed + misses);
  return misses;
}

// Wiping the megabytes of a last cache's tags would cost a tiny op a thousand times its own model.
void Level::empty() {
  if (holds_many_) std::fill(blocks_.begin(), blocks_.end(), Block{});
  for (const uint64_t address : held_) {
    std::fill_n(sets_.tags + (sets_.place_of<false>(address).first * sets_.pitch), sets_.pitch, 0);
  }
  held_.clear();
  holds_many_ = false;
}

}  // namespace opprof::cache
