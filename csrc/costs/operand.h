// Arrays as the cost models see them, whatever library they come from.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace opprof {

constexpr int kMaxRank = 64;

// A view of a strided array. The adapter owns `dims` and `strides`.
struct Operand {
  uintptr_t address;
  const int64_t* dims;
  const int64_t* strides;  // in bytes
  int64_t item_bytes;
  int rank;
  bool is_dense;  // a hint: its elements fill one block upwards from `address`

  int64_t elements() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= dims[axis];
    return count;
  }
};

// The addresses from an operand's lowest byte to just past its highest.
struct Extent {
  uintptr_t begin;
  uintptr_t end;

  int64_t bytes() const { return static_cast<int64_t>(end - begin); }
  bool meets(const Extent& other) const { return begin < other.end && other.begin < end; }
  Extent common_with(const Extent& other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

Extent extent_of(const Operand& operand);

enum class Order : uint8_t { kRowMajor, kColumnMajor };
bool is_contiguous(const Operand& operand, Order order);

// A broadcast or windowed element counts once.
int64_t distinct_bytes(const Operand& operand);

// The bytes that lie in both. Exact for dense operands, and for slices of one array with the same steps.
// For other pairs it may be too low, so that a footprint errs towards the sum.
int64_t shared_bytes(const Operand& left, const Operand& right);

// The distinct bytes of several operands: `x * x` reads `x` once.
class Footprint {
 public:
  void add(const Operand& operand) {
    const int64_t dense_bytes = operand.is_dense ? operand.elements() * operand.item_bytes : 0;
    const Extent extent = operand.is_dense
                              ? Extent{operand.address, operand.address + static_cast<uintptr_t>(dense_bytes)}
                              : extent_of(operand);
    int64_t most_shared = 0;
    for (size_t at = 0; at < count_ && at < kRemembered; ++at) {
      if (!extents_[at].meets(extent)) continue;
      const bool both_dense = operand.is_dense && operands_[at].is_dense;
      most_shared = std::max(most_shared, both_dense ? extents_[at].common_with(extent).bytes()
                                                     : shared_bytes(operands_[at], operand));
    }
    bytes_ += (operand.is_dense ? dense_bytes : distinct_bytes(operand)) - most_shared;
    operands_[count_ % kRemembered] = operand;
    extents_[count_ % kRemembered] = extent;
    ++count_;
  }

  // Whether `extent` reaches into one of the last few operands.
  bool meets(const Extent& extent) const {
    return std::any_of(extents_.begin(), extents_.begin() + std::min(count_, kRemembered),
                       [&](const Extent& held) { return held.meets(extent); });
  }

  void add_bytes(int64_t bytes) { bytes_ += bytes; }
  int64_t bytes() const { return bytes_; }

 private:
  // Comparing each of a thousand concatenated arrays with all the others would cost more than the op.
  static constexpr size_t kRemembered = 8;

  std::array<Operand, kRemembered> operands_;
  std::array<Extent, kRemembered> extents_;
  size_t count_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace opprof
