#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace opprof::cache {

// A set-associative cache that evicts the least recently used line. With pages for lines, it is a TLB.
class Level {
 public:
  // `line_bytes` is a power of two.
  Level(int64_t lines, int64_t ways, int64_t line_bytes);

  // Looks the addresses up in order. Those that miss go to `missed`, which may be `addresses`. Gives their
  // count.
  size_t filter(const uint64_t* addresses, size_t count, uint64_t* missed);

  void empty();

  // What a lookup costs, beside one in a cache of up to 16 ways.
  int64_t lookup_cost() const { return static_cast<int64_t>((groups_ + 3) / 4); }

 private:
  // Four ways, compared and moved at once. 0 is an empty way.
  using Tags = uint32_t __attribute__((vector_size(16)));

  template <size_t kGroups, bool kSetsArePowerOfTwo>
  size_t filter_sets(const uint64_t* addresses, size_t count, uint64_t* missed);

  template <size_t kGroups>
  size_t filter_groups(const uint64_t* addresses, size_t count, uint64_t* missed);

  uint64_t sets_;
  size_t groups_;  // in a set
  unsigned line_bits_;
  Tags last_group_ways_{};      // all ones for a way that exists
  std::vector<Tags> tags_;      // each set's, most recently used first
  std::vector<uint64_t> held_;  // every address that came in, while they are few
  bool holds_many_ = false;
};

}  // namespace opprof::cache
