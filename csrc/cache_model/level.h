#pragma once

#include <array>
#include <vector>

#include "cache_model/sets.h"

namespace opprof::cache {

// A set-associative cache that evicts the least recently used line. With pages for lines, it is a TLB.
class Level {
 public:
  // `line_bytes` is a power of two.
  Level(int64_t lines, int64_t ways, int64_t line_bytes);
  Level(Level&&) noexcept = default;

  // Looks up the addresses, as `Filter` in sets.h describes.
  size_t filter(const uint64_t* addresses, size_t count, uint64_t* missed);

  void empty();

  // The cost of one lookup, relative to the quickest kind.
  int64_t lookup_cost() const { return lookup_cost_; }

 private:
  struct alignas(64) Block {
    std::array<uint32_t, 16> tags;
  };

  std::vector<Block> blocks_;
  Sets sets_{};
  Filter filter_;
  int64_t lookup_cost_ = 1;
  std::vector<uint64_t> held_;  // every address that came in, while they are few
  bool holds_many_ = false;
};

}  // namespace opprof::cache
