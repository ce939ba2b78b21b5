#include "cache_model/sweep.h"

#include <algorithm>
#include <cstring>

namespace opprof::cache {
namespace {

// The cost of starting a row, as a number of cache lookups.
constexpr int64_t kRowCost = 8;

template <class Value>
Value value_at(uint64_t address) {
  Value value{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

int64_t integer_at(uint64_t address, int64_t bytes, bool is_signed) {
  if (bytes == 8) return value_at<int64_t>(address);
  if (bytes == 4) return is_signed ? int64_t{value_at<int32_t>(address)} : value_at<uint32_t>(address);
  if (bytes == 2) return is_signed ? int64_t{value_at<int16_t>(address)} : value_at<uint16_t>(address);
  return is_signed ? int64_t{value_at<int8_t>(address)} : value_at<uint8_t>(address);
}

// Another thread may be changing the indices. Any value is safe, as the address that it gives is never read.
uint64_t offset_at(uint64_t address, int64_t index_bytes, const Lookup& lookup) {
  const int64_t index = integer_at(address, index_bytes, lookup.is_signed);
  return static_cast<uint64_t>(index < 0 ? index + lookup.length : index) *
         static_cast<uint64_t>(lookup.stride);
}

bool stays_within_lines(const Lane& lane, uint64_t line_bytes) {
  const auto item_bytes = static_cast<uint64_t>(lane.item_bytes);
  uint64_t offsets = lane.address;
  for (const int64_t stride : lane.strides) offsets |= static_cast<uint64_t>(stride);
  for (const Lookup& lookup : lane.lookups) offsets |= static_cast<uint64_t>(lookup.stride);
  return line_bytes % item_bytes == 0 && offsets % item_bytes == 0;
}

}  // namespace

Sweep::Sweep(const Walk& walk, Hierarchy& hierarchy)
    : walk_(walk),
      hierarchy_(hierarchy),
      line_bytes_(static_cast<uint64_t>(hierarchy.geometry().line_bytes)),
      may_skip_repeats_(static_cast<int64_t>(walk.lanes.size()) <=
                        std::min(hierarchy.geometry().caches[0].ways, hierarchy.geometry().tlb.ways)) {
  for (size_t at = 0; at < walk.lanes.size(); ++at) {
    const Lane& lane = walk.lanes[at];
    strides_[at] = static_cast<uint64_t>(lane.is_packed ? lane.item_bytes : lane.strides[0]);
    has_even_rows_ = has_even_rows_ && (strides_[at] == 0 || !walk.gives_indices(at));
    has_whole_items_ = has_whole_items_ && stays_within_lines(lane, line_bytes_);
  }
}

void Sweep::run(int64_t first, int64_t end) {
  if (first >= end) return;
  const std::vector<int64_t>& dims = walk_.dims;
  const size_t lanes = walk_.lanes.size();
  Addresses starts{};
  std::array<int64_t, kMaxRank> position{};
  const auto move = [&](size_t loop, int64_t steps) {
    position[loop] += steps;
    for (size_t at = 0; at < lanes; ++at) {
      starts[at] += static_cast<uint64_t>(steps) * static_cast<uint64_t>(walk_.lanes[at].strides[loop]);
    }
  };
  for (size_t at = 0; at < lanes; ++at) starts[at] = walk_.lanes[at].address;
  int64_t left = end - first;
  for (size_t loop = 0; first > 0; first /= dims[loop++]) move(loop, first % dims[loop]);

  while (left > 0) {
    const int64_t steps = std::min(left, dims[0] - position[0]);
    run_row(starts, steps);
    left -= steps;
    if (position[0] != 0) move(0, -position[0]);
    for (size_t loop = 1; loop < dims.size(); ++loop) {
      const bool wraps = position[loop] + 1 == dims[loop];
      move(loop, wraps ? -position[loop] : 1);
      if (!wraps) break;
    }
  }
}

void Sweep::run_row(const Addresses& starts, int64_t steps) {
  hierarchy_.add_work(kRowCost);
  if (walk_.is_masked || !has_whole_items_) {
    run_any_row(starts, steps);
    return;
  }
  switch (has_even_rows_ ? walk_.lanes.size() : 0) {
    case 1: run_even_row<1>(starts, steps); break;
    case 2: run_even_row<2>(starts, steps); break;
    case 3: run_even_row<3>(starts, steps); break;
    case 4: run_even_row<4>(starts, steps); break;
    default: run_indexed_row(starts, steps); break;
  }
}

template <size_t kLanes>
void Sweep::run_even_row(const Addresses& starts, int64_t steps) {
  std::array<uint64_t, kLanes> places{};
  std::array<uint64_t, kLanes> strides{};
  for (size_t at = 0; at < kLanes; ++at) {
    const Lane& lane = walk_.lanes[at];
    strides[at] = strides_[at];
    places[at] = starts[at] + (lane.is_packed ? packed_items_ * strides[at] : looked_up(lane, starts));
  }
  packed_items_ += static_cast<uint64_t>(steps);
  hierarchy_.add_work(steps);

  const uint64_t least_change = may_skip_repeats_ ? line_bytes_ : 0;
  uint64_t change = UINT64_MAX;
  while (steps > 0) {
    const int64_t count = std::min<int64_t>(steps, Hierarchy::kBatch / kLanes);
    uint64_t* next = hierarchy_.room_for(static_cast<size_t>(count) * kLanes);
    for (int64_t step = 0; step < count; ++step) {
      const size_t kept = change >= least_change ? kLanes : 0;
      change = 0;
#pragma GCC unroll 4
      for (size_t at = 0; at < kLanes; ++at) {
        next[at] = places[at];
        change |= places[at] ^ (places[at] + strides[at]);
        places[at] += strides[at];
      }
      next += kept;
    }
    hierarchy_.take(next);
    steps -= count;
  }
}

// A lane at a time, so that each loop is a simple one.
void Sweep::run_indexed_row(const Addresses& starts, int64_t steps) {
  const size_t lanes = walk_.lanes.size();
  hierarchy_.add_work(steps * static_cast<int64_t>(lanes));
  for (uint64_t done = 0; done < static_cast<uint64_t>(steps);) {
    const size_t count = std::min<size_t>(static_cast<uint64_t>(steps) - done, Hierarchy::kBatch / lanes);
    uint64_t* const first = hierarchy_.room_for(count * lanes);
    for (size_t at = 0; at < lanes; ++at) {
      const uint64_t stride = strides_[at];
      const uint64_t start = starts[at] + ((done + (walk_.lanes[at].is_packed ? packed_items_ : 0)) * stride);
      for (size_t step = 0; step < count; ++step) first[(step * lanes) + at] = start + (step * stride);
    }
    for (size_t at = 0; at < lanes; ++at) {
      for (const Lookup lookup : walk_.lanes[at].lookups) {
        const int64_t index_bytes = walk_.lanes[lookup.lane].item_bytes;
        for (uint64_t* step = first; step != first + (count * lanes); step += lanes) {
          step[at] += offset_at(step[lookup.lane], index_bytes, lookup);
        }
      }
    }
    hierarchy_.take(first + (count * lanes));
    done += count;
  }
  packed_items_ += static_cast<uint64_t>(steps);
}

void Sweep::run_any_row(const Addresses& starts, int64_t steps) {
  const size_t lanes = walk_.lanes.size();
  hierarchy_.add_work(steps * static_cast<int64_t>(lanes));
  Addresses places = starts;
  for (; steps > 0; --steps) {
    const bool is_selected = !walk_.is_masked || value_at<uint8_t>(places[0]) != 0;
    uint64_t* const next = hierarchy_.room_for(lanes);
    for (size_t at = 0; at < lanes; ++at) {
      const Lane& lane = walk_.lanes[at];
      const uint64_t address = lane.is_packed ? lane.address + (packed_items_ * strides_[at])
                                              : places[at] + looked_up(lane, places);
      if (has_whole_items_) {
        next[at] = address;
      } else if (at == 0 || is_selected) {
        touch_lines(address, lane.item_bytes);
      }
    }
    if (has_whole_items_) hierarchy_.take(next + 1 + ((lanes - 1) * static_cast<size_t>(is_selected)));
    packed_items_ += static_cast<uint64_t>(is_selected);
    for (size_t at = 0; at < lanes; ++at) places[at] += strides_[at];
  }
}

inline uint64_t Sweep::looked_up(const Lane& lane, const Addresses& places) const {
  uint64_t offset = 0;
  for (const Lookup& lookup : lane.lookups)
    offset += offset_at(places[lookup.lane], walk_.lanes[lookup.lane].item_bytes, lookup);
  return offset;
}

inline void Sweep::touch_lines(uint64_t address, int64_t bytes) {
  for (uint64_t offset = 0; offset < (address & (line_bytes_ - 1)) + static_cast<uint64_t>(bytes);
       offset += line_bytes_) {
    uint64_t* const next = hierarchy_.room_for(1);
    *next = address + offset;
    hierarchy_.take(next + 1);
  }
}

}  // namespace opprof::cache
