#pragma once

#include <cstdint>

namespace opprof {

// Folds `value` into `hash`. Every bit of both reaches the low bits of the result.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product =
      static_cast<__uint128_t>(hash ^ value ^ 0xA0761D6478BD642FULL) * 0x9E3779B97F4A7C15ULL;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

// A running hash that stands for all that was added to it. At 64 bits, a million do not collide in practice.
class Digest {
 public:
  template <class... Numbers>
  Digest& add(Numbers... numbers) {
    ((value_ = mix(value_, static_cast<uint64_t>(numbers))), ...);
    return *this;
  }

  uint64_t hash() const { return value_; }
  bool operator==(const Digest& other) const { return value_ == other.value_; }

 private:
  uint64_t value_ = 0;
};

// 0 for 0, otherwise one more than the position of the highest set bit.
inline int bit_width(uint64_t value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

}  // namespace opprof
