#include "core/cache_sweep.h"

#include <algorithm>
#include <cstring>

namespace opprof::cache {
namespace {

constexpr size_t kMostEvenLanes = 4;

// In lookups.
constexpr int64_t kRowCost = 8;

template <class Value>
Value value_at(uint64_t address) {
  Value value{};
  std::memcpy(&value, reinterpret_cast<const void*>(address),
              sizeof value);  // NOLINT(performance-no-int-to-ptr)
  return value;
}

int64_t integer_at(uint64_t address, int64_t bytes, bool is_signed) {
  if (bytes == 8) return value_at<int64_t>(address);
  if (bytes == 4) return is_signed ? int64_t{value_at<int32_t>(address)} : value_at<uint32_t>(address);
  if (bytes == 2) return is_signed ? int64_t{value_at<int16_t>(address)} : value_at<uint16_t>(address);
  return is_signed ? int64_t{value_at<int8_t>(address)} : value_at<uint8_t>(address);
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
      rows_are_even_(!walk.is_masked && walk.lanes.size() <= kMostEvenLanes),
      may_skip_repeats_(static_cast<int64_t>(walk.lanes.size()) <=
                        std::min(hierarchy.geometry().caches[0].ways, hierarchy.geometry().tlb.ways)) {
  for (size_t at = 0; at < walk.lanes.size(); ++at) {
    const Lane& lane = walk.lanes[at];
    strides_[at] = static_cast<uint64_t>(lane.is_packed ? lane.item_bytes : lane.strides[0]);
    const bool is_looked_up = strides_[at] != 0 && walk.gives_indices(at);
    rows_are_even_ = rows_are_even_ && !is_looked_up && stays_within_lines(lane, line_bytes_);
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
  switch (rows_are_even_ ? walk_.lanes.size() : 0) {
    case 1: run_even_row<1>(starts, steps); break;
    case 2: run_even_row<2>(starts, steps); break;
    case 3: run_even_row<3>(starts, steps); break;
    case kMostEvenLanes: run_even_row<kMostEvenLanes>(starts, steps); break;
    default: run_any_row(starts, steps); break;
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

void Sweep::run_any_row(const Addresses& starts, int64_t steps) {
  const size_t lanes = walk_.lanes.size();
  hierarchy_.add_work(steps * static_cast<int64_t>(lanes));
  Addresses places = starts;
  for (; steps > 0; --steps) {
    const bool is_selected = !walk_.is_masked || value_at<uint8_t>(places[0]) != 0;
    for (size_t at = 0; at < (is_selected ? lanes : 1); ++at) {
      const Lane& lane = walk_.lanes[at];
      touch_lines(lane.is_packed ? lane.address + (packed_items_ * strides_[at])
                                 : places[at] + looked_up(lane, places),
                  lane.item_bytes);
    }
    packed_items_ += is_selected ? 1 : 0;
    for (size_t at = 0; at < lanes; ++at) places[at] += strides_[at];
  }
}

// Another thread may be changing the indices, so any value must do. Only their own addresses are read.
inline uint64_t Sweep::looked_up(const Lane& lane, const Addresses& places) const {
  uint64_t offset = 0;
  for (const Lookup& lookup : lane.lookups) {
    const int64_t index =
        integer_at(places[lookup.lane], walk_.lanes[lookup.lane].item_bytes, lookup.is_signed);
    offset += static_cast<uint64_t>(index < 0 ? index + lookup.length : index) *
              static_cast<uint64_t>(lookup.stride);
  }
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
