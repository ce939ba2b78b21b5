#include "costs/operand.h"

#include <algorithm>
#include <cstdlib>

namespace opprof {
namespace {

// The set of an operand's elements: axes in order of rising stride, none reversed, repeated or trivial.
class Lattice {
 public:
  explicit Lattice(const Operand& operand) : extent_(extent_of(operand)), item_bytes_(operand.item_bytes) {
    for (int axis = 0; axis < operand.rank && axis < kMaxRank; ++axis) {
      if (operand.dims[axis] > 1 && operand.strides[axis] != 0) {
        axes_[rank_++] = {std::abs(operand.strides[axis]), operand.dims[axis]};
      }
    }
    sort_axes();
    join_sliding_windows();
  }

  int64_t bytes() const {
    int64_t bytes = item_bytes_;
    for (size_t at = 0; at < rank_; ++at) bytes *= axes_[at].length;
    return std::min(bytes, extent_.bytes());
  }

  bool is_dense() const { return bytes() == extent_.bytes(); }
  bool covers(const Lattice& other) const {
    return is_dense() && extent_.begin <= other.extent_.begin && other.extent_.end <= extent_.end;
  }

  int64_t shared_bytes(const Lattice& other) const {
    if (bytes() == 0 || other.bytes() == 0) return 0;
    if (covers(other)) return other.bytes();
    if (other.covers(*this)) return bytes();
    if (is_dense() && other.is_dense()) return extent_.common_with(other.extent_).bytes();
    if (item_bytes_ != other.item_bytes_ || rank_ + other.rank_ > kMaxRank || !is_nested() ||
        !other.is_nested()) {
      return 0;
    }
    const Lattice left = with_strides_of(other);
    if (left.rank_ > kMostComparedAxes) return 0;
    const auto offset = static_cast<int64_t>(other.extent_.begin - extent_.begin);
    return item_bytes_ * left.shared_elements(other.with_strides_of(*this), left.rank_, offset);
  }

 private:
  struct Axis {
    int64_t stride;
    int64_t length;
  };

  static constexpr size_t kMostComparedAxes = 8;

  void sort_axes() {
    std::sort(axes_.begin(), axes_.begin() + rank_,
              [](const Axis& left, const Axis& right) { return left.stride < right.stride; });
  }

  // Whether each axis steps clear of all that lies below it, so that no byte is reached twice.
  bool is_nested() const {
    int64_t span = item_bytes_;
    for (size_t at = 0; at < rank_; ++at) {
      if (axes_[at].stride < span) return false;
      span += (axes_[at].length - 1) * axes_[at].stride;
    }
    return true;
  }

  // The same elements, with an axis of length 1 for each stride that only `other` has.
  Lattice with_strides_of(const Lattice& other) const {
    Lattice padded = *this;
    for (size_t at = 0; at < other.rank_; ++at) {
      const int64_t stride = other.axes_[at].stride;
      const auto has_stride = [&](const Axis& axis) { return axis.stride == stride; };
      if (std::none_of(axes_.begin(), axes_.begin() + rank_, has_stride))
        padded.axes_[padded.rank_++] = {stride, 1};
    }
    padded.sort_axes();
    return padded;
  }

  // An axis that steps within the one below it only makes that one longer.
  void join_sliding_windows() {
    size_t kept = 0;
    for (size_t at = 0; at < rank_; ++at) {
      const Axis axis = axes_[at];
      Axis* below = kept > 0 ? &axes_[kept - 1] : nullptr;
      if (below != nullptr && axis.stride % below->stride == 0 &&
          axis.stride / below->stride < below->length) {
        below->length += (axis.length - 1) * (axis.stride / below->stride);
      } else {
        axes_[kept++] = axis;
      }
    }
    rank_ = kept;
  }

  // `other` starts `offset` bytes on. Along each axis that is one of two shifts: rounded down, or up.
  int64_t shared_elements(const Lattice& other, size_t axes_left, int64_t offset) const {
    if (axes_left == 0) return offset == 0 ? 1 : 0;
    const Axis axis = axes_[axes_left - 1];
    const int64_t rounded_down = (offset / axis.stride) - (offset % axis.stride < 0 ? 1 : 0);
    int64_t elements = 0;
    for (const int64_t shift : {rounded_down, rounded_down + 1}) {
      const int64_t common =
          std::min(axis.length, shift + other.axes_[axes_left - 1].length) - std::max<int64_t>(shift, 0);
      if (common > 0)
        elements += common * shared_elements(other, axes_left - 1, offset - (shift * axis.stride));
    }
    return elements;
  }

  Extent extent_;
  int64_t item_bytes_;
  std::array<Axis, kMaxRank> axes_;
  size_t rank_ = 0;
};

}  // namespace

Extent extent_of(const Operand& operand) {
  Extent extent{operand.address, operand.address + static_cast<uintptr_t>(operand.item_bytes)};
  for (int axis = 0; axis < operand.rank; ++axis) {
    if (operand.dims[axis] == 0) return {operand.address, operand.address};
    // Unsigned, so that a reversed axis wraps round to a step down.
    const uintptr_t reach =
        static_cast<uintptr_t>(operand.dims[axis] - 1) * static_cast<uintptr_t>(operand.strides[axis]);
    (operand.strides[axis] < 0 ? extent.begin : extent.end) += reach;
  }
  return extent;
}

bool is_contiguous(const Operand& operand, Order order) {
  if (operand.elements() == 0) return true;
  int64_t expected = operand.item_bytes;
  for (int step = 0; step < operand.rank; ++step) {
    const int axis = order == Order::kRowMajor ? operand.rank - 1 - step : step;
    if (operand.dims[axis] != 1 && operand.strides[axis] != expected) return false;
    expected *= operand.dims[axis];
  }
  return true;
}

int64_t distinct_bytes(const Operand& operand) {
  return operand.is_dense ? operand.elements() * operand.item_bytes : Lattice(operand).bytes();
}

int64_t shared_bytes(const Operand& left, const Operand& right) {
  if (!extent_of(left).meets(extent_of(right))) return 0;
  return Lattice(left).shared_bytes(Lattice(right));
}

}  // namespace opprof
