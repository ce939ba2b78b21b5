// All that a cost model can see of a call on plain CPU tensors, in a few words that are quick to compare.
#pragma once

#include <bit>
#include <cstring>
#include <utility>

#include "operands.h"

namespace opprof::pytorch {

[[gnu::always_inline]] inline bool is_plainly_on_cpu(const c10::TensorImpl& tensor) {
  const uint64_t on_cpu = c10::DispatchKeySet(c10::BackendComponent::CPUBit).raw_repr();
  return (tensor.key_set().raw_repr() & (~kPlainKeys | c10::full_backend_mask)) == on_cpu &&
         tensor.has_storage();
}

class Signature {
 public:
  // Leaves the signature empty if the arguments are too many or too unusual.
  void read_arguments(const void* op, c10::ArrayRef<c10::IValue> arguments) {
    tensors_ = 0;
    words_[0] = reinterpret_cast<uintptr_t>(op);
    Cursor cursor{words_.data() + 1, words_.data() + words_.size(), words_[0]};
    argument_words_ = add(arguments, cursor) ? size_ : 0;
    hash_ = cursor.hash;
  }

  // False if the results are too many or too unusual.
  bool read_results(c10::ArrayRef<c10::IValue> results) {
    Cursor cursor{words_.data() + argument_words_, words_.data() + words_.size(), 0};
    return add(results, cursor);
  }

  void clear() { argument_words_ = 0; }
  bool is_empty() const { return argument_words_ == 0; }
  // Of the arguments alone.
  uint64_t hash() const { return (hash_ * 0x9E3779B97F4A7C15) >> 32U; }
  std::span<const uintptr_t> addresses() const { return {begins_.data(), tensors_}; }

  bool has_arguments_of(const Signature& other) const {
    return argument_words_ == other.argument_words_ && has_words_of(other, 0, argument_words_);
  }
  bool has_results_of(const Signature& other) const {
    return size_ == other.size_ && has_words_of(other, argument_words_, size_);
  }

 private:
  // Each value starts with one of these, and its count or rank, so no two calls give the same words.
  enum Kind : uint8_t { kNone, kBool, kInt, kDouble, kInts, kTensor, kNumber, kOverlap, kUnread };
  static constexpr size_t kMostTensors = 6;

  // A local, which unlike a member can stay in registers.
  struct Cursor {
    uint64_t* at;
    const uint64_t* end;
    uint64_t hash;

    bool has_room(size_t words) const { return std::cmp_less_equal(words, end - at); }
    void put(uint64_t word) {
      *at++ = word;
      hash = std::rotl(hash, 7) + word;
    }
    void put(Kind kind, uint64_t detail) { put(kind | (detail << 8U)); }
  };

  bool has_words_of(const Signature& other, size_t first, size_t end) const {
    uint64_t difference = 0;
    for (size_t at = first; at < end; ++at) difference |= words_[at] ^ other.words_[at];
    return difference == 0;
  }

  [[gnu::always_inline]] bool add(c10::ArrayRef<c10::IValue> values, Cursor& cursor) {
    for (const c10::IValue& value : values) {
      if (!cursor.has_room(2) || !add(value, cursor)) return false;
    }
    size_ = static_cast<size_t>(cursor.at - words_.data());
    return true;
  }

  [[gnu::always_inline]] bool add(const c10::IValue& value, Cursor& cursor) {
    if (value.isTensor() && value.toTensor().defined())
      return add(*value.toTensor().unsafeGetTensorImpl(), cursor);
    if (value.isInt()) {
      cursor.put(kInt, 0);
      cursor.put(static_cast<uint64_t>(value.toInt()));
    } else if (value.isNone() || value.isTensor()) {
      cursor.put(kNone, 0);
    } else if (value.isBool()) {
      cursor.put(kBool, value.toBool() ? 1 : 0);
    } else if (value.isDouble()) {
      cursor.put(kDouble, 0);
      cursor.put(std::bit_cast<uint64_t>(value.toDouble()));
    } else if (value.isList()) {
      return add_ints(value.toListRef(), cursor);
    } else {
      cursor.put(kUnread, 0);
      return !value.isDevice() || value.toDevice().is_cpu();
    }
    return true;
  }

  [[gnu::always_inline]] static bool add_ints(c10::ArrayRef<c10::IValue> items, Cursor& cursor) {
    if (!cursor.has_room(1 + items.size()) || !std::ranges::all_of(items, &c10::IValue::isInt)) return false;
    cursor.put(kInts, items.size());
    for (const c10::IValue& item : items) cursor.put(static_cast<uint64_t>(item.toInt()));
    return true;
  }

  [[gnu::always_inline]] bool add(const c10::TensorImpl& tensor, Cursor& cursor) {
    if (!is_plainly_on_cpu(tensor) || tensor.numel() == 0) return false;
    const c10::IntArrayRef sizes = tensor.sizes();
    const c10::IntArrayRef strides = tensor.strides();
    if (tensors_ == kMostTensors || !cursor.has_room(3 + (2 * (sizes.size() + tensors_)))) return false;
    const auto type = static_cast<uint64_t>(static_cast<uint8_t>(tensor.dtype().toScalarType()));
    const size_t item_bytes = tensor.dtype().itemsize();
    cursor.put(tensor.is_wrapped_number() ? kNumber : kTensor, type | (sizes.size() << 8U));
    cursor.put(tensor.key_set().raw_repr());
    if (tensor.is_wrapped_number()) {
      uint64_t number = 0;
      if (item_bytes == sizeof(number)) std::memcpy(&number, tensor.data(), sizeof(number));
      cursor.put(number);
      return true;
    }
    int64_t last = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      cursor.put(static_cast<uint64_t>(sizes[axis]));
      cursor.put(static_cast<uint64_t>(strides[axis]));
      last += (sizes[axis] - 1) * strides[axis];
    }
    const uintptr_t begin = address_of(tensor);
    add_overlaps(begin, begin + (static_cast<uintptr_t>(last + 1) * item_bytes), cursor);
    return true;
  }

  // Shared bytes count once, and nothing else about an address matters.
  [[gnu::always_inline]] void add_overlaps(uintptr_t begin, uintptr_t end, Cursor& cursor) {
    for (size_t earlier = 0; earlier < tensors_; ++earlier) {
      if (begin >= ends_[earlier] || begins_[earlier] >= end) continue;
      cursor.put(kOverlap, earlier);
      cursor.put(begin - begins_[earlier]);
    }
    begins_[tensors_] = begin;
    ends_[tensors_++] = end;
  }

  std::array<uint64_t, 56> words_{};
  std::array<uintptr_t, kMostTensors> begins_{};
  std::array<uintptr_t, kMostTensors> ends_{};
  size_t argument_words_ = 0;
  size_t size_ = 0;
  size_t tensors_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace opprof::pytorch
