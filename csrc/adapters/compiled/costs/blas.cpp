// BLAS, as scipy.linalg.blas wraps it.
#include <cstdlib>

#include "adapters/compiled/costs/models.h"

namespace opprof::compiled {
namespace {

// The old value of the result is read only if it is scaled by a `beta` other than zero.
void read_accumulator(const OpCall& call, Tally& tally, std::string_view name, int64_t elements) {
  PyObject* const beta = call.argument("beta");
  if (beta != nullptr && (arrays::number_bytes(beta) == 0 || PyObject_IsTrue(beta) == 1)) {
    read_part(tally, call.argument(name), elements);
  }
}

void vector_operation(const OpCall& call, Tally& tally) {
  const Dims x(call.argument("x"));
  if (!x.is_known()) return tally.set_bytes_unknown();
  const int64_t step = std::max<int64_t>(1, std::abs(integer_argument(call, "incx", 1)));
  const int64_t n = std::max<int64_t>(
      0, integer_argument(call, "n", (x.elements() - integer_argument(call, "offx", 0)) / step));
  tally.limit_elements(n);
  tally.read_inputs(call);
  write_result_arrays(call, tally);
  tally.set_flops(call.spec.flops_per_element * static_cast<double>(n));
}

// `flops_per_element` is for each element of the whole matrix.
template <bool kIsTriangle>
void matrix_times_vector(const OpCall& call, Tally& tally) {
  const Dims a(call.argument("a"));
  if (!a.is_known()) return tally.set_bytes_unknown();
  const bool is_transposed = integer_argument(call, "trans", 0) != 0 || call.argument("trans") == Py_True;
  const int64_t columns = a.rank() < 2 ? 1 : a[1];
  tally.allow_mixed_orders();
  read_part(tally, call.argument("a"), kIsTriangle ? triangle_elements(a[0]) : a.elements());
  read_part(tally, call.argument("x"), is_transposed ? a[0] : columns);
  read_accumulator(call, tally, "y", is_transposed ? columns : a[0]);
  write_part(tally, call.result, is_transposed ? columns : a[0]);
  tally.set_flops(call.spec.flops_per_element * static_cast<double>(a.elements()));
}

// Adds one or two outer products. `flops_per_element` is for each element that is updated.
template <bool kIsTriangle>
void outer_update(const OpCall& call, Tally& tally) {
  const Dims a(call.result);
  const int64_t updated = kIsTriangle ? triangle_elements(a[0]) : a.elements();
  tally.allow_mixed_orders();
  read_part(tally, call.argument("x"), a[0]);
  read_part(tally, call.argument("y"), a[1]);
  read_part(tally, call.argument("a"), updated);
  write_part(tally, call.result, updated);
  tally.set_flops(call.spec.flops_per_element * static_cast<double>(updated));
}

// gemm, and with `kIsTriangle` syrk and syr2k. `flops_per_element` is for each term of each sum.
template <bool kIsTriangle>
void matrix_product(const OpCall& call, Tally& tally) {
  const Dims a(call.argument("a"));
  const Dims c(call.result);
  if (!a.is_known()) return tally.set_bytes_unknown();
  const int64_t k = c[0] > 0 ? a.elements() / c[0] : 0;
  const int64_t sums = kIsTriangle ? triangle_elements(c[0]) : c.elements();
  tally.allow_mixed_orders();
  for (const char* name : {"a", "b"}) read_part(tally, call.argument(name), Cost::kUnknown);
  read_accumulator(call, tally, "c", sums);
  write_part(tally, call.result, sums);
  tally.set_matmul_shape(1, c[0], c[1], k);
  tally.set_flops(call.spec.flops_per_element * static_cast<double>(sums) * static_cast<double>(k));
}

// symm, trmm and trsm.
void triangle_times_matrix(const OpCall& call, Tally& tally) {
  const Dims result(call.result);
  const bool is_on_right = integer_argument(call, "side", 0) != 0 || call.argument("side") == Py_True;
  const int64_t order = result[is_on_right ? 1 : 0];
  tally.allow_mixed_orders();
  read_part(tally, call.argument("a"), triangle_elements(order));
  read_part(tally, call.argument("b"), Cost::kUnknown);
  read_accumulator(call, tally, "c", Cost::kUnknown);
  tally.write(call.result);
  tally.set_flops(call.spec.flops_per_element * static_cast<double>(result.elements()) *
                  static_cast<double>(order));
}

}  // namespace

void add_blas_models() {
  arrays::add_model("blas_vector", vector_operation);
  arrays::add_model("blas_gemv", matrix_times_vector<false>);
  arrays::add_model("blas_trmv", matrix_times_vector<true>);
  arrays::add_model("blas_ger", outer_update<false>);
  arrays::add_model("blas_syr", outer_update<true>);
  arrays::add_model("blas_gemm", matrix_product<false>);
  arrays::add_model("blas_syrk", matrix_product<true>);
  arrays::add_model("blas_trmm", triangle_times_matrix);
}

}  // namespace opprof::compiled
