// A tight loop makes the same elementwise call again and again. Remembering its record and cost takes a
// fraction of the time of working them out. All of it needs the GIL.
#pragma once

#include <array>

#include "adapters/arrays/array.h"
#include "adapters/arrays/op_spec.h"
#include "adapters/cpython/interpreter.h"
#include "core/call/call.h"

namespace opprof::numpy {

using namespace arrays;

// Everything that the record and the cost of such a call depend on, but for its result.
class CallSignature {
 public:
  // False unless it is a ufunc call with no keywords, on numbers and on contiguous arrays of numbers that are
  // apart or the same. It may be read before the call.
  [[gnu::always_inline]] bool read(const OpSpec& spec, const python::Invocation& invocation,
                                   const python::RunningFrame& frame, uint64_t table_id, ScopeId scope) {
    const size_t inputs = spec.elementwise_inputs;
    if (inputs - 1 > 1 || invocation.names != nullptr || invocation.count() < inputs) return false;
    Extent first{};
    Extent second{};
    first_ = code_of(invocation.args[0], first);
    second_ = inputs == 2 ? code_of(invocation.args[1], second) : kNumber;
    if (first_ == kOther || second_ == kOther) return false;
    if (first.meets(second)) {
      if (first.begin != second.begin) return false;
      second_ = ~second_;
    }
    code_ = frame.code;
    place_ = (uint64_t{scope} << 32U) | static_cast<uint32_t>(frame.offset);
    spec_ = &spec;
    table_id_ = table_id;
    return true;
  }

  // The type and size of a contiguous array of numbers, or 0. `result` may be null.
  [[gnu::always_inline]] static uint64_t code_of_result(PyObject* result) {
    Extent unused{};
    return result != nullptr && Py_IS_TYPE(result, np.array_type) ? code_of(result, unused) : kOther;
  }

  uint64_t hash() const { return mix(reinterpret_cast<uintptr_t>(code_) + place_, first_ + second_); }

  bool operator==(const CallSignature& other) const {
    return code_ == other.code_ && place_ == other.place_ && spec_ == other.spec_ &&
           table_id_ == other.table_id_ && first_ == other.first_ && second_ == other.second_;
  }

 private:
  static constexpr uint64_t kOther = 0;
  static constexpr uint64_t kNumber = 1;

  [[gnu::always_inline]] static uint64_t code_of(PyObject* value, Extent& extent) {
    if (!Py_IS_TYPE(value, np.array_type))
      return PyFloat_CheckExact(value) || PyLong_CheckExact(value) ? kNumber : kOther;
    const auto& array = *reinterpret_cast<const Ndarray*>(value);
    const auto type = static_cast<unsigned>(array.descr->type_number);
    if ((array.flags & Ndarray::kRowMajor) == 0 || type >= kObjectTypeNumber) return kOther;
    const auto elements = static_cast<uint64_t>(array.rank == 1 ? array.dims[0] : array_of(array).elements());
    extent.begin = reinterpret_cast<uintptr_t>(array.data);
    extent.end = extent.begin + (elements * static_cast<uint64_t>(np.scalars[type].item_bytes));
    return (elements << 8U) | (type + 2);
  }

  const void* code_ = nullptr;
  uint64_t place_ = 0;
  const OpSpec* spec_ = nullptr;
  uint64_t table_id_ = 0;
  uint64_t first_ = 0;
  uint64_t second_ = 0;
};

struct SeenCall {
  CallSignature signature;
  uint64_t result = 0;
  Record* record = nullptr;
  Cost cost;
  python::Ref code;  // held, so that its address cannot come to mean other code
};

// Never destroyed: Python is gone by then.
inline auto& seen_calls = *new std::array<SeenCall, 1024>;

// A newer call takes the place of an older one.
inline SeenCall& place_for(const CallSignature& signature) {
  return seen_calls[signature.hash() % seen_calls.size()];
}

inline void forget_seen_calls() {
  for (SeenCall& seen : seen_calls) seen = {};
}

}  // namespace opprof::numpy
