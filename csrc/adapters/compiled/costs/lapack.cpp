// LAPACK as scipy.linalg.lapack wraps it, and scipy.linalg's own solvers. Counts are to leading order.
#include <cmath>
#include <cstring>

#include "adapters/compiled/costs/models.h"
#include "costs/flops.h"

namespace opprof::compiled {
namespace {

// The first argument is an m × n matrix, or a stack of them.
struct Problem {
  double m;
  double n;
  double right_sides;
  double reflectors;
};

// A routine that reports trouble, in `info` or in a list of errors, has stopped at an unknown point.
bool has_stopped_early(PyObject* result) {
  const arrays::Items items = arrays::Items::of_tuple_or_one(result);
  if (!PyTuple_Check(result) || items.size() == 0) return false;
  PyObject* const status = items.end()[-1];
  return PyList_Check(status) ? PyList_GET_SIZE(status) > 0 : arrays::integer_of(status).value_or(0) != 0;
}

// It runs until it converges.
double iterative(const Problem& /*p*/) { return Cost::kUnknown; }

template <double (*kCount)(const Problem&), bool kReadsTriangle = false>
void routine(const OpCall& call, Tally& tally) {
  tally.allow_mixed_orders();
  // It only asks how much workspace is needed.
  if (integer_argument(call, "lwork", 0) == -1) {
    tally.note_arguments(call);
    return tally.set_flops(0);
  }
  PyObject* const first = call.argument(0);
  const Dims a(first);
  bool is_first = true;
  call.for_each_argument([&](arrays::Role role, PyObject* value) {
    const bool is_triangle = kReadsTriangle && value == first && std::exchange(is_first, false);
    if (role != arrays::Role::kOther)
      read_part(tally, value, is_triangle ? triangle_elements(a[1]) : Cost::kUnknown);
  });
  call.result == Py_None ? tally.write_outputs(call) : write_result_arrays(call, tally);
  const Dims b(call.argument("b"));
  if (a.rank() < 2 || has_stopped_early(call.result)) return;
  double matrices = 1;
  for (int axis = 0; axis < a.rank() - 2; ++axis) matrices *= static_cast<double>(a[axis]);
  const Problem problem{static_cast<double>(a[-2]), static_cast<double>(a[-1]),
                        static_cast<double>(b.rank() == 2 ? b[1] : 1), elements_of(call.argument("tau"))};
  if (const double each = kCount(problem); each >= 0) tally.set_flops(std::round(matrices * each));
}

double getrf(const Problem& p) {
  const double k = std::min(p.m, p.n);
  return (std::max(p.m, p.n) * k * k) - (k * k * k / 3);
}
double trtrs(const Problem& p) { return p.n * p.n * p.right_sides; }
double getrs(const Problem& p) { return 2 * trtrs(p); }
double gesv(const Problem& p) { return flops::solve(p.n, p.right_sides); }
double getri(const Problem& p) { return flops::inverse(p.n) - flops::lu(p.n); }
double potrf(const Problem& p) { return flops::cholesky(p.n); }
double posv(const Problem& p) { return potrf(p) + getrs(p); }
double potri(const Problem& p) { return 2 * potrf(p); }
double geqrf(const Problem& p) { return flops::householder(p.m, p.n, std::min(p.m, p.n)); }
double orgqr(const Problem& p) { return flops::householder(p.m, p.n, p.reflectors); }

enum class Structure : uint8_t { kUnknown, kGeneral, kSymmetric, kTriangular };

// What `solve` and `inv` find when they are not told. It stops as soon as the matrix proves to be general.
template <class Real>
Structure detect_structure(const char* data, const arrays::Array& stack) {
  const int64_t order = stack.dims[stack.rank - 1];
  const bool is_complex = stack.descr->kind == 'c';
  const auto element = [&](int64_t row, int64_t column) {
    std::array<Real, 2> parts{};
    const char* const at =
        data + (row * stack.strides[stack.rank - 2]) + (column * stack.strides[stack.rank - 1]);
    std::memcpy(parts.data(), at, sizeof(Real));
    if (is_complex) std::memcpy(&parts[1], at + sizeof(Real), sizeof(Real));
    return parts;
  };
  const std::array<Real, 2> zero{};
  int64_t lower_band = 0;
  int64_t upper_band = 0;
  bool is_symmetric = true;
  bool is_hermitian = true;
  for (int64_t row = 1; row < order; ++row) {
    for (int64_t column = 0; column < row; ++column) {
      const auto below = element(row, column);
      const auto above = element(column, row);  // NOLINT(readability-suspicious-call-argument)
      if (below != zero) lower_band = std::max(lower_band, row - column);
      if (above != zero) upper_band = std::max(upper_band, row - column);
      is_symmetric = is_symmetric && below == above;
      is_hermitian = is_hermitian && below[0] == above[0] && below[1] == -above[1];
    }
    const bool is_full = std::min(lower_band, upper_band) > 0 && std::max(lower_band, upper_band) > 1;
    if (is_full && !is_symmetric && !is_hermitian) return Structure::kGeneral;
  }
  if (std::max(lower_band, upper_band) == 0) return Structure::kUnknown;
  if (std::min(lower_band, upper_band) == 0) return Structure::kTriangular;
  if (std::max(lower_band, upper_band) == 1 && order > 3) return Structure::kUnknown;  // tridiagonal
  return is_symmetric || is_hermitian ? Structure::kSymmetric : Structure::kGeneral;
}

// Of matrix number `index` in the stack. The numbers are SciPy's for `assume_a`.
Structure structure_of(const OpCall& call, const arrays::Array& stack, int64_t index) {
  const int64_t given = integer_argument(call, "structure", 1);
  if (given == 0) return Structure::kGeneral;
  if (given == 21 || given == 22) return Structure::kTriangular;
  if (given > 100) return Structure::kSymmetric;
  PyObject* const overwrites = call.argument("overwrite_a");
  const bool is_intact = overwrites == Py_False || integer_argument(call, "overwrite_a", 1) == 0;
  if (given != -1 || !is_intact || stack.descr->byte_order != '=') return Structure::kUnknown;
  const char* data = stack.data();
  for (int axis = stack.rank - 3; axis >= 0; index /= stack.dims[axis--]) {
    data += (index % stack.dims[axis]) * stack.strides[axis];
  }
  const int64_t real_bytes = stack.item_bytes / (stack.descr->kind == 'c' ? 2 : 1);
  if (real_bytes == sizeof(float)) return detect_structure<float>(data, stack);
  return real_bytes == sizeof(double) ? detect_structure<double>(data, stack) : Structure::kUnknown;
}

// `solve` or, with no `b`, `inv`, on a stack of matrices. They return the answer and a list of errors.
void solve_stack(const OpCall& call, Tally& tally) {
  tally.allow_mixed_orders();
  tally.read_inputs(call);
  write_result_arrays(call, tally);
  const auto stack = call.argument(0) != nullptr ? arrays::as_array(call.argument(0)) : std::nullopt;
  if (!stack || stack->rank < 2 || stack->elements() == 0) return;
  const int64_t order = stack->dims[stack->rank - 1];
  if (stack->dims[stack->rank - 2] != order) return;
  const auto n = static_cast<double>(order);
  const bool inverts = call.argument("b") == nullptr;
  const Problem p{n, n, static_cast<double>(Dims(call.argument("b"))[-1]), 0};
  double sum = 0;
  for (int64_t index = 0; index < stack->elements() / (order * order); ++index) {
    switch (structure_of(call, *stack, index)) {
      case Structure::kUnknown: return;
      case Structure::kGeneral: sum += inverts ? flops::inverse(n) : gesv(p); break;
      case Structure::kSymmetric: sum += inverts ? potrf(p) + potri(p) : posv(p); break;
      case Structure::kTriangular: sum += inverts ? potrf(p) : trtrs(p); break;
    }
  }
  tally.set_flops(std::round(sum));
}

}  // namespace

void add_lapack_models() {
  arrays::add_model("lapack_iterative", routine<iterative>);
  arrays::add_model("lapack_getrf", routine<getrf>);
  arrays::add_model("lapack_getrs", routine<getrs>);
  arrays::add_model("lapack_gesv", routine<gesv>);
  arrays::add_model("lapack_getri", routine<getri>);
  arrays::add_model("lapack_potrf", routine<potrf>);
  arrays::add_model("lapack_potrs", routine<getrs, true>);
  arrays::add_model("lapack_posv", routine<posv>);
  arrays::add_model("lapack_potri", routine<potri>);
  arrays::add_model("lapack_trtrs", routine<trtrs, true>);
  arrays::add_model("lapack_geqrf", routine<geqrf>);
  arrays::add_model("lapack_orgqr", routine<orgqr>);
  arrays::add_model("solve_stack", solve_stack);
}

}  // namespace opprof::compiled
