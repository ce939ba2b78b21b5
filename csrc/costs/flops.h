// Operation counts that every adapter shares. docs/reference/cost-models.md lists them.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "costs/operand.h"

namespace opprof::flops {

inline double matmul(double m, double n, double k) { return 2 * m * n * k; }

// The customary count for a transform of `points` in any number of dimensions.
inline double fft(double points, bool is_real) {
  return points > 1 ? (is_real ? 2.5 : 5.0) * points * std::log2(points) : 0;
}

// Dense factorisations, to leading order.
inline double lu(double n) { return 2 * n * n * n / 3; }
inline double solve(double n, double right_sides) { return lu(n) + (2 * n * n * right_sides); }
inline double inverse(double n) { return 2 * n * n * n; }
inline double cholesky(double n) { return n * n * n / 3; }

// Applying `reflectors` Householder reflectors to an m × n matrix: QR itself, or forming Q.
inline double householder(double m, double n, double reflectors) {
  const double k = reflectors;
  return (4 * m * n * k) - (2 * (m + n) * k * k) + (4 * k * k * k / 3);
}

struct Einsum {
  double flops;
  bool reads_a_diagonal;  // an operand repeats an index, so only part of it is read
};

// An einsum evaluated as one loop nest. Empty if the subscripts do not fit the operands.
std::optional<Einsum> einsum(std::string_view subscripts, const Operand* operands, size_t count,
                             int64_t output_elements);

}  // namespace opprof::flops
