// Ops that combine elements along axes: reductions, softmax, sorting and transforms.
#include "costs/aten/models.h"
#include "costs/flops.h"

namespace opprof::aten {
namespace {

// How many elements go into each result, by the argument that names the axes.
double reduced_elements(const Tally& tally, size_t axes_at) {
  const Tensor& input = tally.tensor(0);
  const Value& axes = tally[axes_at];
  if (axes.kind == OPPROF_ATEN_INT) return length(input, axes.number);
  if (axes.kind == OPPROF_ATEN_UNKNOWN && axes_at < tally.count()) return kUnknown;
  if (axes.kind != OPPROF_ATEN_INTS || axes.count == 0) return elements(input);
  double product = 1;
  for (size_t at = 0; at < axes.count; ++at) product *= length(input, tally.item(axes_at, at));
  return product;
}

double result_item_bytes(const Tensor& input, Yields yields) {
  switch (yields) {
    case Yields::kBools: return 1;
    case Yields::kIndices: return kIndexBytes;
    case Yields::kSums: return input.items < OPPROF_ATEN_FLOATS ? kIndexBytes : input.item_bytes;
    case Yields::kTwo: return 2.0 * input.item_bytes;
    case Yields::kWithIndices: return input.item_bytes + kIndexBytes;
    default: return input.item_bytes;
  }
}

// `option` names the axes.
void reduction(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  const double results = ratio(elements(input), reduced_elements(tally, family.option));
  tally.read(input);
  tally.write_results(results * result_item_bytes(input, family.yields));
  tally.compute(family.flops * elements(input));
}

// `sum(x, dtype)` has a number where other overloads have the axis.
void total(Tally& tally, const Family& family) {
  Family overload = family;
  if (tally.count() == 2) overload.option = 2;
  reduction(tally, overload);
}

// Of a whole tensor, along an axis with the indices, or of two tensors.
void extreme(Tally& tally, const Family& family) {
  if (tally.has_tensor(1)) {
    const Family& pairwise = *find_model("aten::maximum")->family;
    pairwise.formula(tally, pairwise);
    return;
  }
  Family overload = family;
  if (tally.count() > 1) overload.yields = Yields::kWithIndices;
  reduction(tally, overload);
}

// The result is like the first operand.
void along_rows(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  tally.read_arguments(0, family.operands);
  tally.write_results(elements(input) * result_item_bytes(input, family.yields));
  tally.compute(family.flops * elements(input));
}

void transform(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  double points = reduced_elements(tally, 1);
  const double transforms = ratio(elements(input), points);
  const bool yields_reals = family.option > 0;
  if (yields_reals && tally[1].count > 0) {
    points = ratio(points, length(input, tally.item(1, tally[1].count - 1))) * tally.number(family.option);
  }
  const bool is_real = yields_reals || input.items != OPPROF_ATEN_COMPLEX;
  tally.read(input);
  tally.write_results(is_real ? kUnknown : bytes(input));
  tally.compute(std::isnan(points) ? kUnknown : transforms * flops::fft(points, is_real));
}

}  // namespace

std::vector<Family> reduction_families() {
  return {
      {"sum prod", total, 1, 1, 1, Yields::kSums},
      {"mean", total, 1, 1, 1},
      {"nansum", reduction, 1, 1, 1, Yields::kSums},
      {"amax amin", reduction, 1, 1, 1},
      {"max min", extreme, 1, 1, 1},
      {"aminmax", reduction, 1, 2, 1, Yields::kTwo},
      {"argmax argmin count_nonzero", reduction, 1, 1, 1, Yields::kIndices},
      {"any all", reduction, 1, 1, 1, Yields::kBools},
      {"norm linalg_vector_norm", reduction, 1, 2, 2},
      {"var std logsumexp", reduction, 1, 4, 1},
      {"var_mean std_mean", reduction, 1, 4, 1, Yields::kTwo},
      {"_softmax _log_softmax _safe_softmax", along_rows, 1, 5},
      {"_softmax_backward_data _log_softmax_backward_data", along_rows, 2, 4},
      {"cummax cummin", along_rows, 1, 1, 0, Yields::kWithIndices},
      {"sort", along_rows, 1, kUnknown, 0, Yields::kWithIndices},
      {"_fft_c2c _fft_r2c", transform},
      {"_fft_c2r", transform, 1, 0, 3},
  };
}

}  // namespace opprof::aten
