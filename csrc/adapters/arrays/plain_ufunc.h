// The commonest call of all, which is worth a shorter hash than `OperandHash`: an elementwise ufunc with no
// keywords, on one or two numbers or contiguous arrays of numbers. It calls no other op.
#pragma once

#include "adapters/arrays/op_spec.h"
#include "base/hash.h"

namespace opprof::arrays {

struct PlainOperand {
  uint64_t hash = 0;  // 0 if the value is not plain
  uintptr_t begin = 0;
  uintptr_t end = 0;

  explicit PlainOperand(PyObject* value) {
    const PyTypeObject* const type = Py_TYPE(value);
    if (type != np.array_type) {
      if (type == &PyFloat_Type || type == &PyLong_Type) hash = reinterpret_cast<uintptr_t>(type);
      return;
    }
    const auto& array = *reinterpret_cast<const Ndarray*>(value);
    const auto type_number = static_cast<unsigned>(array.descr->type_number);
    if ((array.flags & Ndarray::kRowMajor) == 0 || type_number >= kObjectTypeNumber) return;
    hash = type_number + (static_cast<uint64_t>(array.descr->byte_order) << 8U) + 1;
    auto bytes = static_cast<uint64_t>(np.scalars[type_number].item_bytes);
    for (int axis = 0; axis < array.rank; ++axis) {
      hash = (hash * kHashFactorB) + static_cast<uint64_t>(array.dims[axis]);
      bytes *= static_cast<uint64_t>(array.dims[axis]);
    }
    begin = reinterpret_cast<uintptr_t>(array.data);
    end = begin + bytes;
  }
};

// 0 if the call is not such a call.
inline uint64_t hash_of_plain_ufunc(const OpSpec& spec, const python::Invocation& invocation) {
  const size_t count = invocation.count();
  if (!spec.is_elementwise_ufunc || invocation.names != nullptr || invocation.dict != nullptr ||
      count - 1 > 1)
    return 0;
  const PlainOperand first(invocation.args[0]);
  if (first.hash == 0) return 0;
  const uint64_t hash = (first.hash * kHashFactorC) + reinterpret_cast<uintptr_t>(&spec);
  if (count == 1) return hash;
  const PlainOperand second(invocation.args[1]);
  if (second.hash == 0) return 0;
  const bool overlap = first.begin < second.end && second.begin < first.end;
  if (overlap && first.begin != second.begin) return 0;
  return hash + ((overlap ? ~second.hash : second.hash) * kHashFactorA);
}

}  // namespace opprof::arrays
