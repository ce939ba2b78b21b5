// The cost of SciPy's kernels. A model finds arguments by the names that the op's `parameters` give them, and
// docs/reference/cost-models.md states the formulas.
#pragma once

#include <string_view>

#include "adapters/arrays/costs/models.h"

namespace opprof::compiled {

using arrays::Dims;
using arrays::OpCall;
using arrays::Tally;

void add_blas_models();
void add_lapack_models();
void add_sparse_models();
void add_signal_models();

// Makes them all known to arrays::model_named.
inline void add_models() {
  add_blas_models();
  add_lapack_models();
  add_sparse_models();
  add_signal_models();
}

inline int64_t integer_argument(const OpCall& call, std::string_view name, int64_t if_absent) {
  return arrays::integer_of(call.argument(name)).value_or(if_absent);
}

// Negative if the argument is neither an array nor a list of numbers.
inline double elements_of(PyObject* value) {
  const Dims dims(value);
  return dims.is_known() ? static_cast<double>(dims.elements()) : -1;
}

// `value` may be null.
inline void read_part(Tally& tally, PyObject* value, int64_t elements) {
  tally.limit_elements(elements);
  if (value != nullptr) tally.read(value);
  tally.limit_elements(Cost::kUnknown);
}

inline void write_part(Tally& tally, PyObject* value, int64_t elements) {
  tally.limit_elements(elements);
  if (value != nullptr) tally.write(value);
  tally.limit_elements(Cost::kUnknown);
}

// Of a symmetric or triangular matrix, with its diagonal.
inline int64_t triangle_elements(int64_t order) { return order * (order + 1) / 2; }

// The arrays of a result, without the status codes beside them.
inline void write_result_arrays(const OpCall& call, Tally& tally) {
  for (PyObject* item : arrays::Items::of_tuple_or_one(call.result)) {
    if (arrays::as_array(item)) tally.write(item);
  }
}

}  // namespace opprof::compiled
