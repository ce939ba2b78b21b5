#include "core/cache_level.h"

#include <algorithm>

namespace opprof::cache {
namespace {

using Tags = uint32_t __attribute__((vector_size(16)));
using Halves = uint64_t __attribute__((vector_size(16)));

// A tag is the rest of the line's number, cut to 31 bits: lines of one set would have to lie terabytes apart
// to be mistaken.
constexpr uint32_t kUsed = 1U << 31U;

Tags all(uint32_t value) { return Tags{value, value, value, value}; }

Tags equal(Tags left, Tags right) { return reinterpret_cast<Tags>(left == right); }

bool any(Tags mask) {
  const auto halves = reinterpret_cast<Halves>(mask);
  return (halves[0] | halves[1]) != 0;
}

// Each way moved one place on, with the last of `before` in front.
Tags aged(Tags before, Tags ways) { return Tags{before[3], ways[0], ways[1], ways[2]}; }

// Puts `tag` first, and gives whether it was there. Only the ways before it move.
[[gnu::always_inline]] inline bool use(Tags* set, size_t groups, Tags last_group_ways, uint32_t tag) {
  const Tags wanted = all(tag);
  Tags found = equal(set[groups - 1] & last_group_ways, wanted);
#pragma GCC unroll 4
  for (size_t at = 0; at + 1 < groups; ++at) found |= equal(set[at], wanted);

  Tags before = wanted;
  if (!any(found)) {
#pragma GCC unroll 5
    for (size_t at = 0; at < groups; ++at) {
      const Tags ways = set[at];
      set[at] = aged(before, ways);
      before = ways;
    }
    return false;
  }
  Tags passed{};
#pragma GCC unroll 5
  for (size_t at = 0; at < groups; ++at) {
    const Tags ways = set[at];
    Tags reached = equal(ways, wanted);
    reached |= aged(Tags{}, reached);
    reached |= Tags{0, 0, reached[0], reached[1]};
    const Tags stays = passed | aged(Tags{}, reached);
    set[at] = (ways & stays) | (aged(before, ways) & ~stays);
    passed |= all(reached[3]);
    before = ways;
  }
  return true;
}

}  // namespace

Level::Level(int64_t lines, int64_t ways, int64_t line_bytes)
    : sets_(static_cast<uint64_t>(lines / ways)),
      groups_(static_cast<size_t>(ways + 3) / 4),
      line_bits_(static_cast<unsigned>(__builtin_ctzll(static_cast<uint64_t>(line_bytes)))),
      tags_(sets_ * groups_) {
  for (int64_t way = 0; way <= (ways - 1) % 4; ++way) last_group_ways_[way] = UINT32_MAX;
}

template <size_t kGroups, bool kSetsArePowerOfTwo>
size_t Level::filter_sets(const uint64_t* addresses, size_t count, uint64_t* missed) {
  const size_t groups = kGroups != 0 ? kGroups : groups_;
  const uint64_t sets = sets_;
  const unsigned line_bits = line_bits_;
  const auto set_bits = static_cast<unsigned>(__builtin_ctzll(sets));
  const Tags last_group_ways = last_group_ways_;
  Tags* const tags = tags_.data();
  size_t misses = 0;
  for (size_t at = 0; at < count; ++at) {
    const uint64_t address = addresses[at];
    const uint64_t line = address >> line_bits;
    Tags* const set = tags + ((kSetsArePowerOfTwo ? line & (sets - 1) : line % sets) * groups);
    const uint32_t tag = static_cast<uint32_t>(kSetsArePowerOfTwo ? line >> set_bits : line / sets) | kUsed;
    if (set[0][0] != tag && !use(set, groups, last_group_ways, tag)) missed[misses++] = address;
  }
  return misses;
}

template <size_t kGroups>
size_t Level::filter_groups(const uint64_t* addresses, size_t count, uint64_t* missed) {
  return (sets_ & (sets_ - 1)) == 0 ? filter_sets<kGroups, true>(addresses, count, missed)
                                    : filter_sets<kGroups, false>(addresses, count, missed);
}

size_t Level::filter(const uint64_t* addresses, size_t count, uint64_t* missed) {
  size_t misses = 0;
  switch (groups_) {
    case 1: misses = filter_groups<1>(addresses, count, missed); break;
    case 2: misses = filter_groups<2>(addresses, count, missed); break;
    case 3: misses = filter_groups<3>(addresses, count, missed); break;
    case 4: misses = filter_groups<4>(addresses, count, missed); break;
    case 5: misses = filter_groups<5>(addresses, count, missed); break;
    default: misses = filter_groups<0>(addresses, count, missed); break;
  }
  holds_many_ = holds_many_ || held_.size() + misses > sets_ / 4;
  if (!holds_many_) held_.insert(held_.end(), missed, missed + misses);
  return misses;
}

// Wiping the megabytes of a last cache's tags would cost a tiny op a thousand times its own model.
void Level::empty() {
  if (holds_many_) std::fill(tags_.begin(), tags_.end(), Tags{});
  for (const uint64_t address : held_)
    std::fill_n(&tags_[(address >> line_bits_) % sets_ * groups_], groups_, Tags{});
  held_.clear();
  holds_many_ = false;
}

}  // namespace opprof::cache
