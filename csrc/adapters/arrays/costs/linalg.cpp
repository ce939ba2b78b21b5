// Factorisations and transforms.
#include <algorithm>

#include "adapters/arrays/costs/models.h"
#include "costs/flops.h"

namespace opprof::arrays::models {
namespace {

// Sets the operations to `per_matrix(rows, columns)` for each matrix in the first argument.
template <class PerMatrix>
void for_each_matrix(const OpCall& call, Tally& tally, const PerMatrix& per_matrix) {
  lapack(call, tally);
  const Dims stack(call.argument(0));
  if (!stack.is_known()) return;
  const auto rows = static_cast<double>(stack[-2]);
  const auto columns = static_cast<double>(stack[-1]);
  const double matrices =
      stack.elements() == 0 ? 0 : static_cast<double>(stack.elements()) / (rows * columns);
  tally.set_flops(std::round(matrices * per_matrix(rows, columns)));
}

// Unlike leaving `axes` out, it makes `fft2` run along every axis.
bool passes_none_as_axes(const python::Invocation& invocation) {
  bool is_none = invocation.positional_count() > 2 && invocation.positional(2) == Py_None;
  invocation.for_each_keyword([&](PyObject* name, PyObject* value) {
    is_none = is_none || (value == Py_None && ascii_of(name) == "axes");
  });
  return is_none;
}

// The axes that an FFT runs along, in order. Calls `visit(axis, requested length or 0)`.
template <class Visit>
bool for_each_fft_axis(const OpCall& call, int default_axes, int rank, const Visit& visit) {
  PyObject* const lengths = call.argument(1);
  PyObject* const axes = call.argument(2);
  if (default_axes == 1) {
    if ((axes != nullptr && !integer_of(axes)) || (lengths != nullptr && !integer_of(lengths))) return false;
    visit(integer_of(axes).value_or(-1), integer_of(lengths).value_or(0));
    return true;
  }
  if ((lengths != nullptr && !is_sequence(lengths)) || (axes != nullptr && !is_sequence(axes))) return false;
  auto count =
      static_cast<size_t>(default_axes == 0 || passes_none_as_axes(call.invocation) ? rank : default_axes);
  if (lengths != nullptr) count = Items(lengths).size();
  if (axes != nullptr) count = Items(axes).size();
  const auto integer_at = [](PyObject* sequence, size_t at) {
    return sequence != nullptr && at < Items(sequence).size() ? integer_of(Items(sequence).begin()[at])
                                                              : std::nullopt;
  };
  for (size_t at = 0; at < count; ++at) {
    visit(integer_at(axes, at).value_or(static_cast<int64_t>(at - count)),
          integer_at(lengths, at).value_or(0));
  }
  return true;
}

}  // namespace

void lapack(const OpCall& call, Tally& tally) {
  tally.allow_mixed_orders();
  tally.read_inputs(call);
  tally.write_outputs(call);
}

void solve(const OpCall& call, Tally& tally) {
  lapack(call, tally);
  const Dims matrix(call.argument(0));
  const Dims solution(call.result);
  if (!matrix.is_known() || !solution.is_known()) return;
  const auto n = static_cast<double>(matrix[-1]);
  const auto right_sides = static_cast<double>(solution.rank() < matrix.rank() ? 1 : solution[-1]);
  const double systems =
      solution.elements() == 0 ? 0 : static_cast<double>(solution.elements()) / (n * right_sides);
  tally.set_flops(std::round(systems * flops::solve(n, right_sides)));
}

void inverse(const OpCall& call, Tally& tally) {
  for_each_matrix(call, tally, [](double n, double /*columns*/) { return flops::inverse(n); });
}

void determinant(const OpCall& call, Tally& tally) {
  for_each_matrix(call, tally, [](double n, double /*columns*/) { return flops::lu(n); });
}

void cholesky(const OpCall& call, Tally& tally) {
  for_each_matrix(call, tally, [](double n, double /*columns*/) { return flops::cholesky(n); });
}

void qr(const OpCall& call, Tally& tally) {
  // Only the modes that form Q give a named tuple.
  const bool forms_q =
      PyTuple_Check(call.result) && !PyTuple_CheckExact(call.result) && Items(call.result).size() == 2;
  const double q_columns = forms_q ? static_cast<double>(Dims(*Items(call.result).begin())[-1]) : 0;
  for_each_matrix(call, tally, [&](double m, double n) {
    const double reflectors = std::min(m, n);
    return flops::householder(m, n, reflectors) +
           (forms_q ? flops::householder(m, q_columns, reflectors) : 0);
  });
}

void norm(const OpCall& call, Tally& tally) {
  per_input(call, tally);
  // Other norms may take a singular value decomposition.
  if (call.argument("ord") != nullptr) tally.set_flops(Cost::kUnknown);
}

void fft(const OpCall& call, Tally& tally, Transform transform, int default_axes) {
  const Dims input(call.argument(0));
  const Dims output(call.result);
  // Lengths are those of the real signal. The half spectrum does not tell whether its last one was odd.
  double points = 1;
  double last_length = 1;
  double last_outputs = 1;
  int64_t last_axis = -1;
  const bool is_understood =
      for_each_fft_axis(call, default_axes, input.rank(), [&](int64_t axis, int64_t length) {
        points *= static_cast<double>(output[axis]);
        last_axis = axis < 0 ? axis + input.rank() : axis;
        last_outputs = static_cast<double>(output[axis]);
        last_length = transform != Transform::kFromReal
                          ? last_outputs
                          : static_cast<double>(length > 0 ? length : input[axis]);
      });
  // A transform that is shorter than its input leaves the rest unread.
  int64_t used = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    int64_t wanted = axis == last_axis ? static_cast<int64_t>(last_length) : output[axis];
    if (axis == last_axis && transform == Transform::kToReal) wanted = (wanted / 2) + 1;
    used *= std::min(wanted, input[axis]);
  }
  if (!is_understood) tally.set_reads_unknown();
  tally.limit_elements(used);
  tally.read_inputs(call);
  tally.limit_elements(Cost::kUnknown);
  tally.write_outputs(call);
  if (!is_understood || !input.is_known() || !output.is_known() || points == 0) return;
  const double transforms = static_cast<double>(output.elements()) / points;
  tally.set_flops(std::round(
      transforms * flops::fft(points / last_outputs * last_length, transform != Transform::kComplex)));
}

}  // namespace opprof::arrays::models
