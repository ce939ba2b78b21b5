// The tags of a modelled cache, and the loops that look addresses up in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace opprof::cache {

struct Sets {
  uint32_t* tags;  // each set's, most recently used first; 0 is an empty way
  uint64_t count;
  unsigned ways;
  unsigned pitch;  // from one set to the next: `ways` rounded up to whole vectors
  unsigned line_bits;
  unsigned set_bits;  // if `count` is a power of two

  bool are_power_of_two() const { return (count & (count - 1)) == 0; }

  // The number of an address's set, and its tag. That is the rest of the line's number, cut to 31 bits: lines
  // of one set would have to lie many gigabytes apart to be mistaken.
  template <bool kArePowerOfTwo>
  [[gnu::always_inline]] std::pair<uint64_t, uint32_t> place_of(uint64_t address) const {
    const uint64_t line = address >> line_bits;
    const auto rest = static_cast<uint32_t>(kArePowerOfTwo ? line >> set_bits : line / count);
    return {kArePowerOfTwo ? line & (count - 1) : line % count, rest | (1U << 31U)};
  }
};

// Uses the addresses in order. Those that miss go to `missed`, which may be `addresses`. Gives their count.
using Filter = size_t (*)(Sets sets, const uint64_t* addresses, size_t count, uint64_t* missed);

Filter plain_filter(const Sets& sets);

// A faster filter, or null if there is none for this processor and these sets.
Filter wide_filter(const Sets& sets);

}  // namespace opprof::cache
