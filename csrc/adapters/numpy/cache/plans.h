// The loops that NumPy runs for a call, for the cache model. Nothing here runs Python code.
#pragma once

#include <optional>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/values.h"
#include "cache_model/walk.h"
#include "core/session.h"

namespace opprof::numpy {

using namespace arrays;

// For a call that succeeded and has its record. The time that this takes is set aside.
void model_cache(const OpCall& call, ThreadState& thread, Record& record);

namespace plans {

// Empty for a call that is not modelled.
using Plan = std::optional<cache::Plan>;

Plan ufunc(const OpCall& call);
Plan outer(const OpCall& call);
Plan reduction(const OpCall& call);
Plan accumulation(const OpCall& call);
Plan search(const OpCall& call);  // argmax and argmin

Plan copy(const OpCall& call);
Plan reshape(const OpCall& call);
Plan fill(const OpCall& call);
Plan copyto(const OpCall& call);
Plan concatenate(const OpCall& call);

Plan getitem(const OpCall& call);
Plan setitem(const OpCall& call);
Plan take(const OpCall& call);
Plan take_along_axis(const OpCall& call);

// Null unless it is exactly an ndarray, whose items lie in it. `value` may be null.
const Ndarray* plain_array(PyObject* value);

inline Operand operand_of(const Ndarray& array) { return array_of(array); }

inline bool is_view_of(const Ndarray& result, const Ndarray& source) {
  return extent_of(operand_of(result)).meets(extent_of(operand_of(source)));
}

inline Plan plan_of(std::optional<cache::Walk> walk) {
  return walk ? Plan(cache::Plan(std::move(*walk))) : std::nullopt;
}

// A number, which a loop keeps in a register.
inline bool is_scalar(PyObject* value) { return value != nullptr && number_bytes(value) > 0; }

// An axis as NumPy reads it, from 0 up.
std::optional<int> axis_in(PyObject* value, int rank);

// As NumPy assigns one array to another. `source` may be null, for a number.
std::optional<cache::Walk> assignment(const Operand& target, const Operand* source);

// Decides, as NumPy's iterator does, which lanes go through buffers besides those that are cast.
void choose_buffers(cache::Walk& walk);

// An operand whose axes are put together one by one.
class Axes {
 public:
  explicit Axes(const Ndarray& array)
      : address_(reinterpret_cast<uintptr_t>(array.data)), item_bytes_(item_bytes(*array.descr)) {}

  void add(int64_t length, int64_t stride = 0) {
    dims_.push_back(length);
    strides_.push_back(stride);
  }

  // The array's own axes from `first` up to `end`.
  void add_own(const Ndarray& array, int first, int end) {
    for (int axis = first; axis < end; ++axis) add(array.dims[axis], array.strides[axis]);
  }

  void add_ones(int count) {
    for (; count > 0; --count) add(1);
  }

  void move_by(int64_t bytes) { address_ += static_cast<uintptr_t>(bytes); }
  int rank() const { return static_cast<int>(dims_.size()); }
  Operand operand() const { return {address_, dims_.data(), strides_.data(), item_bytes_, rank(), false}; }

 private:
  uintptr_t address_;
  int64_t item_bytes_;
  std::vector<int64_t> dims_;
  std::vector<int64_t> strides_;
};

}  // namespace plans
}  // namespace opprof::numpy
