#pragma once

#include <cstdint>

namespace opprof {

// Folds `value` into `hash`. Every bit of both reaches the low bits of the result.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product =
      static_cast<__uint128_t>(hash ^ value ^ 0xA0761D6478BD642FULL) * 0x9E3779B97F4A7C15ULL;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

// 0 for 0, otherwise one more than the position of the highest set bit.
inline int bit_width(uint64_t value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

}  // namespace opprof
