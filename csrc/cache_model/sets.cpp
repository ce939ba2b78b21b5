// A lookup for any processor and any number of ways.
#include "cache_model/sets.h"

namespace opprof::cache {
namespace {

// Four ways, compared and moved at once.
using Tags = uint32_t __attribute__((vector_size(16), may_alias));
using Halves = uint64_t __attribute__((vector_size(16)));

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

// `kGroups` is 0 for any number.
template <size_t kGroups, bool kSetsArePowerOfTwo>
size_t filter_sets(const Sets sets, const uint64_t* addresses, size_t count, uint64_t* missed) {
  const size_t groups = kGroups != 0 ? kGroups : (sets.ways + 3) / 4;
  Tags last_group_ways{};
  for (unsigned way = 0; way <= (sets.ways - 1) % 4; ++way) last_group_ways[way] = UINT32_MAX;
  size_t misses = 0;
  for (size_t at = 0; at < count; ++at) {
    const uint64_t address = addresses[at];
    const auto [number, tag] = sets.place_of<kSetsArePowerOfTwo>(address);
    auto* const set = reinterpret_cast<Tags*>(sets.tags + (number * sets.pitch));
    if (set[0][0] != tag && !use(set, groups, last_group_ways, tag)) missed[misses++] = address;
  }
  return misses;
}

template <size_t kGroups>
Filter filter_of(const Sets& sets) {
  return sets.are_power_of_two() ? filter_sets<kGroups, true> : filter_sets<kGroups, false>;
}

}  // namespace

Filter plain_filter(const Sets& sets) {
  switch ((sets.ways + 3) / 4) {
    case 1: return filter_of<1>(sets);
    case 2: return filter_of<2>(sets);
    case 3: return filter_of<3>(sets);
    case 4: return filter_of<4>(sets);
    case 5: return filter_of<5>(sets);
    default: return filter_of<0>(sets);
  }
}

}  // namespace opprof::cache
