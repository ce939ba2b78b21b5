// A hash of all that the shared cost models can tell of a call without reading its arrays' contents. Two
// calls of one op with the same hashes have the same cost, dtypes, layout and shape.
#pragma once

#include <array>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/plain_ufunc.h"
#include "adapters/arrays/values.h"
#include "base/hash.h"

namespace opprof::arrays {

class OperandHash {
 public:
  // It may be read before the call.
  explicit OperandHash(const OpCall& call)
      : spec_(call.spec), hash_(hash_of_plain_ufunc(call.spec, call.invocation)) {
    if (hash_ != 0) return;
    hash_ = reinterpret_cast<uintptr_t>(&call.spec);
    const python::Invocation& invocation = call.invocation;
    const size_t first = invocation.self_is_first ? 1 : 0;
    if (first != 0) add_argument(invocation.self, 0);
    for (size_t at = 0; at < invocation.count(); ++at) add_argument(invocation.args[at], first + at);
    if (invocation.names != nullptr || invocation.dict != nullptr) add_keywords(invocation);
  }

  OperandHash(const OpSpec& spec, uint64_t plain_ufunc_hash) : spec_(spec), hash_(plain_ufunc_hash) {}

  uint64_t value() const { return hash_; }

  // The hash with the result, which may be null, added.
  uint64_t with_result(PyObject* result) {
    if (result == nullptr) return 0;
    if (!Py_IS_TYPE(result, np.array_type)) {
      add_other_result(result);
    } else if (spec_.is_elementwise_ufunc) {
      // Its shape and layout follow from the arguments.
      add(reinterpret_cast<Ndarray*>(result)->descr->type_number);
    } else {
      add_array(*reinterpret_cast<Ndarray*>(result), false);
    }
    return hash_;
  }

  // False if there was a value that the hash does not describe in full, such as a subclass or a long list.
  bool is_complete() const { return is_complete_; }

 private:
  static constexpr size_t kMostArrays = 6;

  // A multiplication is cheaper than `mix`, and at 64 bits two calls from one line do not collide in
  // practice.
  template <class Integer>
  void add(Integer value) {
    hash_ = (hash_ * kHashFactorA) + static_cast<uint64_t>(value);
  }

  void add_argument(PyObject* value, size_t position) {
    if (Py_IS_TYPE(value, np.array_type)) {
      add_array(*reinterpret_cast<Ndarray*>(value), true);
    } else {
      add_other(value, spec_.role_at(position) != Role::kIn, 0);
    }
  }

  // For overlapping inputs it matters how far apart they lie. For a result it only matters that it is a view.
  void add_array(const Ndarray& array, bool with_distances) {
    const auto bytes = static_cast<uint64_t>(item_bytes(*array.descr));
    uint64_t layout = (bytes << 24U) + (static_cast<uint64_t>(array.rank) << 16U) +
                      (static_cast<uint64_t>(array.descr->byte_order) << 8U) + array.descr->type_number;
    auto begin = reinterpret_cast<uintptr_t>(array.data);
    uintptr_t end = begin + bytes;
    for (int axis = 0; axis < array.rank; ++axis) {
      const auto length = static_cast<uint64_t>(array.dims[axis]);
      const auto stride = static_cast<uint64_t>(array.strides[axis]);
      layout = (layout * kHashFactorB) + (length * kHashFactorC) + stride;
      if (array.strides[axis] < 0) {
        begin += (length - 1) * stride;
      } else {
        end += (length - 1) * stride;
      }
    }
    add(layout);
    for (size_t at = 0; at < array_count_; ++at) {
      if (begin < ends_[at] && begins_[at] < end) add_overlap(at, with_distances ? begin - begins_[at] : 0);
    }
    if (array_count_ < kMostArrays && is_builtin(*array.descr)) {
      begins_[array_count_] = begin;
      ends_[array_count_++] = end;
    } else {
      is_complete_ = false;
    }
  }

  [[gnu::noinline]] void add_overlap(size_t earlier_array, uintptr_t distance) {
    add(~earlier_array);
    add(distance);
  }

  [[gnu::noinline]] void add_keywords(const python::Invocation& invocation);
  // An integer's value matters to an option, such as an axis, and not to an operand or an index.
  [[gnu::noinline]] void add_other(PyObject* value, bool is_option, int depth);
  [[gnu::noinline]] void add_other_result(PyObject* result);

  const OpSpec& spec_;
  uint64_t hash_;
  size_t array_count_ = 0;
  bool is_complete_ = true;
  // The arrays' extents. Copying them as structs would stall the processor.
  std::array<uintptr_t, kMostArrays> begins_;
  std::array<uintptr_t, kMostArrays> ends_;
};

}  // namespace opprof::arrays
