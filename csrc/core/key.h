// What tells one record from another.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/hash.h"

namespace opprof {

// In each of these, 0 stands for none.
using OpId = uint32_t;
using StackId = uint32_t;
using ScopeId = uint32_t;
using DtypeId = uint16_t;

using DeviceId = uint8_t;
constexpr DeviceId kHostDevice = 0;

enum class Layout : uint8_t { kUnknown, kContiguous, kStrided };

// Why a call ran once although extra runs were asked for.
enum class Once : uint8_t { kNo, kRandom, kUnsafe, kOperands, kOverlap, kScratch, kRaised };

// The first four distinct dtypes of a call, in order.
class Dtypes {
 public:
  void add(DtypeId dtype) {
    for (unsigned shift = 0; shift < 64; shift += 16) {
      const auto held = static_cast<DtypeId>(packed_ >> shift);
      if (held == 0) packed_ |= uint64_t{dtype} << shift;
      if (held == 0 || held == dtype) return;
    }
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (uint64_t rest = packed_; rest != 0; rest >>= 16U) visit(static_cast<DtypeId>(rest));
  }

 private:
  uint64_t packed_ = 0;
};

// A view of dimensions that the adapter owns.
struct Shape {
  const int64_t* dims = nullptr;
  int rank = -1;  // negative if unknown
  bool is_mnk = false;

  // Never 0. At 64 bits, two shapes of one op do not collide in practice.
  uint64_t hash() const {
    uint64_t result = mix(static_cast<uint64_t>(rank), is_mnk ? 1U << 16U : 0);
    for (int axis = 0; axis < rank; ++axis) result = mix(result, static_cast<uint64_t>(dims[axis]));
    return result | 1U;
  }
};

// The thread is no part of it: each has a table of its own.
struct Key {
  uint64_t shape_hash = 0;
  Dtypes dtypes;
  OpId op = 0;
  StackId stack = 0;
  ScopeId scope = 0;
  DeviceId device = kHostDevice;
  uint8_t size_bits = 0;  // bit_width of the bytes of one call
  Once once = Once::kNo;
  uint8_t traits = 0;

  enum Trait : uint8_t {
    kContiguous = 1,
    kStrided = 2,
    kRelay = 4,
    kHasBytesIn = 8,
    kHasBytesOut = 16,
    kHasFlops = 32
  };

  bool has(Trait trait) const { return (traits & trait) != 0; }

  uint64_t hash() const {
    std::array<uint64_t, 4> words{};
    std::memcpy(words.data(), this, sizeof(words));
    return mix(words[0], words[1]) + mix(words[2], words[3] << 1U);
  }

  bool operator==(const Key& other) const { return std::memcmp(this, &other, sizeof(Key)) == 0; }
};

static_assert(sizeof(Key) == 32 && std::has_unique_object_representations_v<Key>);

}  // namespace opprof
