// A hash of all that a cost model can see of a call's arguments.
#pragma once

#include <bit>
#include <cstring>

#include "operands.h"
#include "sequence_cache.h"

namespace opprof::pytorch {

class Signature {
 public:
  // The memory that a tensor spans.
  struct Extent {
    uintptr_t begin;
    uintptr_t end;
    bool has_wide_gaps;
  };

  [[gnu::always_inline]] static Extent extent_of(const c10::TensorImpl& tensor) {
    if (tensor.numel() == 0) return {};
    const c10::IntArrayRef sizes = tensor.sizes();
    const c10::IntArrayRef strides = tensor.strides();
    int64_t span = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis) span += (sizes[axis] - 1) * strides[axis];
    const uintptr_t begin = address_of(tensor);
    return {begin, begin + (static_cast<uintptr_t>(span) * tensor.dtype().itemsize()),
            span > tensor.numel() + (tensor.numel() / 8)};
  }

  // False if the arguments are too many or too unusual for the hash to stand for them.
  bool read(c10::ArrayRef<c10::IValue> arguments) {
    tensors_ = 0;
    is_on_cpu_ = true;
    Digest digest;
    for (const c10::IValue& value : arguments) {
      if (!add(value, digest)) return false;
    }
    hash_ = digest.hash;
    return true;
  }

  uint64_t hash() const { return hash_; }
  bool is_on_cpu() const { return is_on_cpu_; }
  std::span<const Extent> extents() const { return {extents_.data(), tensors_}; }

 private:
  // Each value starts with one of these, and its count or rank, so no two calls give the same words.
  enum Kind : uint8_t { kNone, kBool, kInt, kDouble, kText, kList, kTensor, kNumber, kOverlap, kOther };
  static constexpr size_t kMostTensors = 8;

  // A local, which unlike a member can stay in a register.
  struct Digest {
    uint64_t hash = 0;

    void put(uint64_t word) { hash = mix(hash, word); }
    void put(Kind kind, uint64_t detail) { put(kind | (detail << 8U)); }
  };

  [[gnu::always_inline]] bool add(const c10::IValue& value, Digest& digest) {
    if (!value.isList()) return add_single(value, digest);
    const c10::ArrayRef<c10::IValue> items = value.toListRef();
    digest.put(kList, items.size());
    for (const c10::IValue& item : items) {
      if (!add_single(item, digest)) return false;
    }
    return true;
  }

  [[gnu::always_inline]] bool add_single(const c10::IValue& value, Digest& digest) {
    if (value.isTensor() && value.toTensor().defined())
      return add(*value.toTensor().unsafeGetTensorImpl(), digest);
    if (value.isInt()) {
      digest.put(kInt, 0);
      digest.put(static_cast<uint64_t>(value.toInt()));
    } else if (value.isNone() || value.isTensor()) {
      digest.put(kNone, 0);
    } else if (value.isBool()) {
      digest.put(kBool, value.toBool() ? 1 : 0);
    } else if (value.isDouble()) {
      digest.put(kDouble, 0);
      digest.put(std::bit_cast<uint64_t>(value.toDouble()));
    } else if (value.isString()) {
      digest.put(kText, std::hash<std::string>()(value.toStringRef()));
    } else if (value.isDevice()) {
      digest.put(kOther, static_cast<uint64_t>(value.toDevice().type()));
      is_on_cpu_ = is_on_cpu_ && value.toDevice().is_cpu();
    } else {
      digest.put(kOther, 0);
      return value.isGenerator() || value.isComplexDouble();
    }
    return true;
  }

  [[gnu::always_inline]] bool add(const c10::TensorImpl& tensor, Digest& digest) {
    const uint64_t keys = tensor.key_set().raw_repr();
    if ((keys & ~kPlainKeys) != 0 || !tensor.has_storage() || tensors_ == kMostTensors) return false;
    is_on_cpu_ = is_on_cpu_ && (keys & c10::full_backend_mask) ==
                                   c10::DispatchKeySet(c10::BackendComponent::CPUBit).raw_repr();
    const c10::IntArrayRef sizes = tensor.sizes();
    const c10::IntArrayRef strides = tensor.strides();
    const auto type = static_cast<uint64_t>(static_cast<uint8_t>(c10::typeMetaToScalarType(tensor.dtype())));
    const size_t item_bytes = tensor.dtype().itemsize();
    digest.put(tensor.is_wrapped_number() ? kNumber : kTensor, type | (sizes.size() << 8U));
    digest.put(keys);
    if (tensor.is_wrapped_number()) {
      uint64_t number = 0;
      if (item_bytes == sizeof(number) && tensor.is_cpu())
        std::memcpy(&number, tensor.data(), sizeof(number));
      digest.put(number);
      return true;
    }
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      digest.put(static_cast<uint64_t>(sizes[axis]));
      digest.put(static_cast<uint64_t>(strides[axis]));
    }
    add_overlaps(extent_of(tensor), digest);
    return true;
  }

  // Shared bytes count once, and nothing else about an address matters.
  [[gnu::always_inline]] void add_overlaps(Extent extent, Digest& digest) {
    for (size_t earlier = 0; earlier < tensors_; ++earlier) {
      if (extent.begin >= extents_[earlier].end || extents_[earlier].begin >= extent.end) continue;
      digest.put(kOverlap, earlier);
      digest.put(extent.begin - extents_[earlier].begin);
    }
    extents_[tensors_++] = extent;
  }

  uint64_t hash_ = 0;
  size_t tensors_ = 0;
  bool is_on_cpu_ = true;
  std::array<Extent, kMostTensors> extents_{};
};

}  // namespace opprof::pytorch
