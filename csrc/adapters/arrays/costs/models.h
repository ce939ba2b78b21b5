// The cost of each kind of op, for any library's arrays. docs/reference/cost-models.md states the formulas.
#pragma once

#include <string_view>

#include "adapters/arrays/costs/tally.h"
#include "adapters/arrays/op_spec.h"

namespace opprof::arrays {

// For a formula that only one library needs. `name` must be a literal.
void add_model(std::string_view name, Model model);
bool is_shared_model(std::string_view name);

// Throws std::invalid_argument.
Model model_named(std::string_view name);

// The elements of the first array or number in a result.
int64_t result_elements(PyObject* result);

namespace models {

// Reads every input and writes every output.
void operands(const OpCall& call, Tally& tally);
void kernel(const OpCall& call, Tally& tally);
void per_output(const OpCall& call, Tally& tally);
void per_input(const OpCall& call, Tally& tally);
void early_exit(const OpCall& call, Tally& tally);
void move(const OpCall& call, Tally& tally);
void move_each(const OpCall& call, Tally& tally);
void allocate(const OpCall& call, Tally& tally);
void eye(const OpCall& call, Tally& tally);
void trace(const OpCall& call, Tally& tally);
void draw(const OpCall& call, Tally& tally);
void from_outside(const OpCall& call, Tally& tally);
void to_file(const OpCall& call, Tally& tally);
void opaque(const OpCall& call, Tally& tally);

void getitem(const OpCall& call, Tally& tally);
void setitem(const OpCall& call, Tally& tally);
void item(const OpCall& call, Tally& tally);
void gather(const OpCall& call, Tally& tally);
void lookup(const OpCall& call, Tally& tally);
void ufunc_at(const OpCall& call, Tally& tally);
void reduceat(const OpCall& call, Tally& tally);
void put(const OpCall& call, Tally& tally);

void matmul(const OpCall& call, Tally& tally);
void vecdot(const OpCall& call, Tally& tally);
void matvec(const OpCall& call, Tally& tally);
void vecmat(const OpCall& call, Tally& tally);
void contraction(const OpCall& call, Tally& tally);
void einsum(const OpCall& call, Tally& tally);
void convolution(const OpCall& call, Tally& tally);

void lapack(const OpCall& call, Tally& tally);
void solve(const OpCall& call, Tally& tally);
void inverse(const OpCall& call, Tally& tally);
void determinant(const OpCall& call, Tally& tally);
void cholesky(const OpCall& call, Tally& tally);
void qr(const OpCall& call, Tally& tally);
void norm(const OpCall& call, Tally& tally);

enum class Transform : uint8_t { kComplex, kFromReal, kToReal };

// `default_axes` is how many of the last axes are transformed if the call does not say; 0 for all.
void fft(const OpCall& call, Tally& tally, Transform transform, int default_axes);

}  // namespace models
}  // namespace opprof::arrays
