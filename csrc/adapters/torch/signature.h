// All that a cost model can see of a call on plain CPU tensors, in a few words that are quick to compare.
#pragma once

#include <bit>
#include <cstring>

#include "operands.h"

namespace opprof::pytorch {

class Signature {
 public:
  void restart(const void* op) {
    size_ = tensors_ = 0;
    hash_ = 0;
    put(reinterpret_cast<uintptr_t>(op));
  }

  // False if they are too many or too unusual. The signature is then of no use.
  bool add(c10::ArrayRef<c10::IValue> values) {
    for (const c10::IValue& value : values) {  // NOLINT(readability-use-anyofallof): it is inlined this way
      if (!has_room(2) || !add(value)) return false;
    }
    return true;
  }

  size_t size() const { return size_; }
  uint64_t hash() const { return (hash_ * 0x9E3779B97F4A7C15) >> 32U; }
  std::span<const uintptr_t> addresses() const { return {begins_.data(), tensors_}; }

  // Whether `other` has the same words as this one, from `first` to this one's end.
  bool agrees_with(const Signature& other, size_t first) const {
    uint64_t difference = 0;
    if (size_ > other.size_) return false;
    for (size_t at = first; at < size_; ++at) difference |= words_[at] ^ other.words_[at];
    return difference == 0;
  }

 private:
  // Each value starts with one of these, and its count or rank, so no two calls give the same words.
  enum Kind : uint8_t { kNone, kBool, kInt, kDouble, kInts, kTensor, kNumber, kOverlap, kUnread };
  static constexpr size_t kMostTensors = 6;

  bool has_room(size_t words) const { return size_ + words <= words_.size(); }

  void put(uint64_t word) {
    words_[size_++] = word;
    hash_ = std::rotl(hash_, 7) + word;
  }

  void put(Kind kind, uint64_t detail) { put(kind | (detail << 8U)); }

  [[gnu::always_inline]] bool add(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) return add(*value.toTensor().unsafeGetTensorImpl());
    if (value.isInt()) {
      put(kInt, 0);
      put(static_cast<uint64_t>(value.toInt()));
    } else if (value.isNone() || value.isTensor()) {
      put(kNone, 0);
    } else if (value.isBool()) {
      put(kBool, value.toBool() ? 1 : 0);
    } else if (value.isDouble()) {
      put(kDouble, 0);
      put(std::bit_cast<uint64_t>(value.toDouble()));
    } else if (value.isList()) {
      return add_ints(value.toListRef());
    } else {
      put(kUnread, 0);
      return !value.isDevice() || value.toDevice().is_cpu();
    }
    return true;
  }

  bool add_ints(c10::ArrayRef<c10::IValue> items) {
    if (!has_room(1 + items.size()) || !std::ranges::all_of(items, &c10::IValue::isInt)) return false;
    put(kInts, items.size());
    for (const c10::IValue& item : items) put(static_cast<uint64_t>(item.toInt()));
    return true;
  }

  [[gnu::always_inline]] bool add(const c10::TensorImpl& tensor) {
    if (form_of(tensor) != Form::kPlain || !tensor.is_cpu() || tensor.numel() == 0) return false;
    const c10::IntArrayRef sizes = tensor.sizes();
    const c10::IntArrayRef strides = tensor.strides();
    if (tensors_ == kMostTensors || !has_room(3 + (2 * (sizes.size() + tensors_)))) return false;
    const auto type = static_cast<uint64_t>(static_cast<uint8_t>(tensor.dtype().toScalarType()));
    const size_t item_bytes = tensor.dtype().itemsize();
    put(tensor.is_wrapped_number() ? kNumber : kTensor, type | (sizes.size() << 8U));
    put(tensor.key_set().raw_repr());
    if (tensor.is_wrapped_number()) {
      uint64_t number = 0;
      if (item_bytes == sizeof(number)) std::memcpy(&number, tensor.data(), sizeof(number));
      put(number);
      return true;
    }
    int64_t last = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      put(static_cast<uint64_t>(sizes[axis]));
      put(static_cast<uint64_t>(strides[axis]));
      last += (sizes[axis] - 1) * strides[axis];
    }
    const uintptr_t begin = address_of(tensor);
    add_overlaps(begin, begin + (static_cast<uintptr_t>(last + 1) * item_bytes));
    return true;
  }

  // Shared bytes count once, and nothing else about an address matters.
  void add_overlaps(uintptr_t begin, uintptr_t end) {
    for (size_t earlier = 0; earlier < tensors_; ++earlier) {
      if (begin >= ends_[earlier] || begins_[earlier] >= end) continue;
      put(kOverlap, earlier);
      put(begin - begins_[earlier]);
    }
    begins_[tensors_] = begin;
    ends_[tensors_++] = end;
  }

  std::array<uint64_t, 56> words_{};
  std::array<uintptr_t, kMostTensors> begins_{};
  std::array<uintptr_t, kMostTensors> ends_{};
  // Not of the words' type, so that the compiler knows that storing a word leaves them alone.
  uint32_t size_ = 0;
  uint32_t tensors_ = 0;
  unsigned long long hash_ = 0;
};

}  // namespace opprof::pytorch
