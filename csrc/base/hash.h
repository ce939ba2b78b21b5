#pragma once

#include <cstdint>

namespace opprof {

// Odd numbers with no relation to each other. Where `mix` costs too much, a hash multiplies by these.
constexpr uint64_t kHashFactorA = 0x9E3779B97F4A7C15;
constexpr uint64_t kHashFactorB = 0xD6E8FEB86659FD93;
constexpr uint64_t kHashFactorC = 0xA0761D6478BD642F;

// Folds `value` into `hash`. Every bit of both reaches the low bits of the result.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product = static_cast<__uint128_t>(hash ^ value ^ kHashFactorC) * kHashFactorA;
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

// An address, as a pointer or a number, for the key of a FlatMap or a SlotTable.
template <class Address>
struct AddressKey {
  Address address;

  uint64_t hash() const { return mix(reinterpret_cast<uintptr_t>(address), 0); }
  bool operator==(const AddressKey& other) const { return address == other.address; }
};

// 0 for 0, otherwise one more than the position of the highest set bit.
inline int bit_width(uint64_t value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

}  // namespace opprof
