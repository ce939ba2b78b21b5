#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "base/single_writer.h"

namespace opprof {

// Counts of times, in eight buckets for each power of two. The edges are fixed, so any two merge.
class Histogram {
 public:
  // Pairs of a bucket's lower edge in ns and its count.
  using Buckets = std::vector<std::pair<int64_t, uint64_t>>;

  void add(int64_t ns) { add_to(index_of(ns), 1); }

  void merge(const Histogram& other) {
    for (size_t index = 0; index < kSize; ++index) add_to(index, other.counts_[index].get());
  }

  Buckets used_buckets() const {
    Buckets used;
    for (size_t index = 0; index < kSize; ++index) {
      if (const uint32_t count = counts_[index].get()) used.emplace_back(lower_edge_ns(index), count);
    }
    return used;
  }

 private:
  // The last bucket starts at about an hour, and takes everything longer.
  static constexpr size_t kSize = size_t{8} * 40;

  static size_t index_of(int64_t ns) {
    const auto value = static_cast<uint64_t>(ns);
    if (value < 8) return value;
    const auto shift = static_cast<size_t>(bit_width(value) - 4);
    return std::min((shift * 8) + (value >> shift), kSize - 1);
  }

  static int64_t lower_edge_ns(size_t index) {
    return static_cast<int64_t>(index < 8 ? index : (8 + (index % 8)) << ((index / 8) - 1));
  }

  void add_to(size_t index, uint64_t count) {
    const uint64_t most = std::numeric_limits<uint32_t>::max();
    counts_[index].set(static_cast<uint32_t>(std::min(counts_[index].get() + count, most)));
  }

  std::array<SingleWriter<uint32_t>, kSize> counts_;
};

}  // namespace opprof
