// What tells one record from another.
#pragma once

#include <array>
#include <cstdint>

#include "base/hash.h"

namespace opprof {

// In each of these, 0 stands for none.
using OpId = uint32_t;
using StackId = uint32_t;
using ScopeId = uint32_t;
using LabelsId = uint32_t;
using DtypeId = uint16_t;

using DeviceId = uint8_t;
constexpr DeviceId kHostDevice = 0;

enum class Layout : uint8_t { kUnknown, kContiguous, kStrided };

// Why a call ran once although extra runs were asked for.
enum class NoRerunReason : uint8_t {
  kNo,
  kRandom,
  kUnsafe,
  kOperands,
  kOverlap,
  kScratch,
  kRaised,
  kCapture
};

// The first four distinct dtypes of a call, in order.
class Dtypes {
 public:
  void add(DtypeId dtype) {
    if (packed_ == 0) packed_ = dtype;
    if (static_cast<DtypeId>(packed_) == dtype) return;
    for (unsigned shift = 16; shift < 64; shift += 16) {
      const auto held = static_cast<DtypeId>(packed_ >> shift);
      if (held == 0) packed_ |= uint64_t{dtype} << shift;
      if (held == 0 || held == dtype) return;
    }
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (uint64_t rest = packed_; rest != 0; rest >>= 16U) visit(static_cast<DtypeId>(rest));
  }

  uint64_t packed() const { return packed_; }

 private:
  uint64_t packed_ = 0;
};

// A view of dimensions that the adapter owns.
struct Shape {
  // What the dimensions mean. docs/reference/file-format.md has each kind's order.
  enum Kind : uint8_t { kPlain, kMnk, kConvolution, kAttention };

  // As the file has it; null for kPlain.
  static const char* name_of(uint8_t kind) {
    return std::array<const char*, 4>{nullptr, "mnk", "conv", "attention"}.at(kind);
  }

  const int64_t* dims = nullptr;
  int rank = -1;  // negative if unknown
  uint8_t kind = kPlain;

  // Never 0. At 64 bits, two shapes of one op do not collide in practice.
  uint64_t hash() const {
    uint64_t result = mix(static_cast<uint64_t>(rank), uint64_t{kind} << 16U);
    for (int axis = 0; axis < rank; ++axis) result = mix(result, static_cast<uint64_t>(dims[axis]));
    return result | 1U;
  }
};

// It has no thread, because each thread has its own table.
struct Key {
  uint64_t shape_hash = 0;
  Dtypes dtypes;
  OpId op = 0;
  StackId stack = 0;
  ScopeId scope = 0;
  LabelsId labels = 0;
  DeviceId device = kHostDevice;
  uint8_t size_bits = 0;  // bit_width of the bytes of one call
  NoRerunReason once = NoRerunReason::kNo;
  uint8_t traits = 0;

  enum Trait : uint8_t {
    kContiguous = 1,
    kStrided = 2,
    kRelay = 4,
    kHasBytesIn = 8,
    kHasBytesOut = 16,
    kHasFlops = 32,
    kAssists = 64
  };

  bool has(Trait trait) const { return (traits & trait) != 0; }

  uint64_t hash() const {
    return mix(shape_hash + dtypes.packed(), op_and_stack()) + mix(scope_and_traits(), labels);
  }

  bool operator==(const Key& other) const {
    return op_and_stack() == other.op_and_stack() && scope_and_traits() == other.scope_and_traits() &&
           dtypes.packed() == other.dtypes.packed() && shape_hash == other.shape_hash &&
           labels == other.labels;
  }

 private:
  // Built with shifts: loading a word that was just stored byte by byte stalls the processor.
  uint64_t op_and_stack() const { return op | (uint64_t{stack} << 32U); }
  uint64_t scope_and_traits() const {
    return scope | (uint64_t{device} << 32U) | (uint64_t{size_bits} << 40U) |
           (uint64_t{static_cast<uint8_t>(once)} << 48U) | (uint64_t{traits} << 56U);
  }
};

}  // namespace opprof
