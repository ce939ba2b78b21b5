// Ops that compute each element of their result from the same place of their operands.
#include <tuple>

#include "costs/aten/models.h"

namespace opprof::aten {
namespace {

constexpr double kDefaultFloatBytes = 4;

double broadcast_elements(const Tally& tally, size_t operands) {
  const Tensor* first = nullptr;
  bool are_alike = true;
  int rank = 0;
  for (size_t at = 0; at < operands; ++at) {
    if (!tally.has_tensor(at)) continue;
    const Tensor& tensor = tally.tensor(at);
    if (first == nullptr) first = &tensor;
    are_alike = are_alike &&
                std::equal(first->dims, first->dims + first->rank, tensor.dims, tensor.dims + tensor.rank);
    rank = std::max(rank, tensor.rank);
  }
  if (first == nullptr) throw Unfit();
  if (are_alike) return elements(*first);
  double product = 1;
  for (int back = 1; back <= rank; ++back) {
    double common = 1;
    for (size_t at = 0; at < operands; ++at) {
      if (!tally.has_tensor(at) || tally.tensor(at).rank < back) continue;
      if (const double own = length(tally.tensor(at), -back); own != 1) common = own;
    }
    product *= common;
  }
  return product;
}

// A tensor of rank 0, like a number, widens the result only if it is of a higher kind.
double promoted_bytes(const Tally& tally, const Family& family) {
  if (family.yields == Yields::kBools) return 1;
  const auto standing = [](const Tensor& tensor) {
    return std::make_tuple(tensor.items, tensor.rank > 0, tensor.item_bytes);
  };
  const Tensor* widest = nullptr;
  bool meets_float = family.yields == Yields::kFloats;
  for (size_t at = 0; at < family.operands; ++at) {
    meets_float = meets_float || tally[at].kind == OPPROF_ATEN_FLOAT;
    if (tally.has_tensor(at) && (widest == nullptr || standing(tally.tensor(at)) > standing(*widest))) {
      widest = &tally.tensor(at);
    }
  }
  if (widest == nullptr) throw Unfit();
  if (widest->items == OPPROF_ATEN_COMPLEX && family.yields == Yields::kReals)
    return widest->item_bytes / 2.0;
  if (widest->items >= OPPROF_ATEN_FLOATS) return widest->item_bytes;
  if (meets_float) return kDefaultFloatBytes;
  return family.yields == Yields::kSums ? kIndexBytes : widest->item_bytes;
}

// `option` is a factor, such as `alpha`, that costs a multiplication unless it is 1.
void elementwise(Tally& tally, const Family& family) {
  const bool has_results = tally.call().results != nullptr;
  double count = tally.result_elements(kUnknown);
  if (std::isnan(count)) count = broadcast_elements(tally, family.operands);
  const double factor = family.option > 0 ? tally.number(family.option) : 1;
  tally.read_arguments(0, family.operands);
  tally.write_results(has_results ? kUnknown : count * promoted_bytes(tally, family));
  tally.compute(count * (family.flops + (factor == 1 || std::isnan(factor) ? 0 : 1)));
}

// `option` is the reduction: 0 for none.
void loss(Tally& tally, const Family& family) {
  const double count = broadcast_elements(tally, 2);
  const double reduces = std::min(tally.number(family.option), 1.0);
  tally.read_arguments(0, family.operands);
  tally.write_results((reduces + ((1 - reduces) * count)) * tally.tensor(0).item_bytes);
  tally.compute(count * (family.flops + reduces));
}

void fill(Tally& tally, const Family& family) {
  // A second tensor holds the value, or the probabilities of a draw.
  tally.read_arguments(tally.is_in_place() ? 1 : 0, family.operands);
  tally.write_results(tally.has_tensor(0) ? bytes(tally.tensor(0)) : kUnknown);
  tally.compute(family.flops);
}

void dropout(Tally& tally, const Family& /*family*/) {
  tally.read(tally.tensor(0));
  tally.write_results(bytes(tally.tensor(0)) + elements(tally.tensor(0)));
  tally.compute(2 * elements(tally.tensor(0)));
}

// The lists are the parameters, the gradients, and then the optimiser's state.
void fused_optimizer(Tally& tally, const Family& family) {
  if (tally[0].kind != OPPROF_ATEN_TENSORS) throw Unfit();
  tally.read_arguments(0, family.operands);
  for (size_t at = 0; at < family.operands; ++at) {
    if (at != 1) tally.write_argument(at);
  }
  for_each_tensor(tally[0], [&](const Tensor& tensor) { tally.compute(family.flops * elements(tensor)); });
  tally.takes_any_order = true;
}

}  // namespace

// NOLINTBEGIN(readability-trailing-comma): a comma would spread a row over a line for each field.
std::vector<Family> elementwise_families() {
  return {
      {"abs angle", elementwise, 1, 1, 0, Yields::kReals},
      {"neg sign sgn ceil floor round trunc frac relu bitwise_not conj_physical nan_to_num", elementwise, 1,
       1},
      {"exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos atan sinh cosh tanh "
       "asinh acosh atanh sinc erf erfc erfinv lgamma digamma i0 sigmoid logit deg2rad rad2deg",
       elementwise, 1, 1, 0, Yields::kFloats},
      {"add sub rsub", elementwise, 2, 1, 2},
      {"mul pow remainder fmod floor_divide maximum minimum fmax fmin clamp_min clamp_max bitwise_and "
       "bitwise_or "
       "bitwise_xor bitwise_left_shift bitwise_right_shift __lshift__ __rshift__ gcd lcm heaviside",
       elementwise, 2, 1},
      {"div atan2 hypot copysign nextafter logaddexp logaddexp2 xlogy", elementwise, 2, 1, 0,
       Yields::kFloats},
      {"eq ne lt le gt ge logical_and logical_or logical_xor", elementwise, 2, 1, 0, Yields::kBools},
      {"logical_not isnan isinf isposinf isneginf signbit", elementwise, 1, 1, 0, Yields::kBools},
      {"cumsum cumprod", elementwise, 1, 1, 0, Yields::kSums},
      {"where", elementwise, 3, 0},
      {"masked_fill", elementwise, 2, 0},
      {"clamp", elementwise, 3, 2},
      {"addcmul addcdiv", elementwise, 3, 2, 3},
      {"lerp", elementwise, 3, 3},
      {"threshold hardshrink", elementwise, 1, 1},
      {"hardtanh leaky_relu silu softshrink", elementwise, 1, 2},
      {"_prelu_kernel", elementwise, 2, 2},
      {"elu celu softplus mish hardsigmoid", elementwise, 1, 4},
      {"gelu hardswish", elementwise, 1, 5},
      {"threshold_backward hardshrink_backward softshrink_backward", elementwise, 2, 1},
      {"hardtanh_backward leaky_relu_backward native_dropout_backward", elementwise, 2, 2},
      {"sigmoid_backward tanh_backward hardsigmoid_backward logit_backward", elementwise, 2, 3},
      {"softplus_backward hardswish_backward", elementwise, 2, 5},
      {"elu_backward", elementwise, 6, 5},
      {"silu_backward", elementwise, 2, 6},
      {"gelu_backward mish_backward", elementwise, 2, 11},
      {"mse_loss", loss, 2, 2, 2},
      {"smooth_l1_loss huber_loss", loss, 2, 5, 2},
      {"binary_cross_entropy", loss, 3, 7, 3},
      {"binary_cross_entropy_with_logits", loss, 4, 7, 4},
      {"mse_loss_backward", elementwise, 3, 3},
      {"smooth_l1_loss_backward huber_loss_backward", elementwise, 3, 5},
      {"binary_cross_entropy_backward", elementwise, 4, 5},
      {"fill zero", fill, 2, 0},
      {"bernoulli uniform normal random exponential geometric cauchy log_normal", fill, 2, kUnknown},
      {"scalar_tensor", fill, 0, 0},
      {"arange linspace logspace randperm", fill, 0, kUnknown},
      {"native_dropout", dropout},
      {"_fused_adam _fused_adamw", fused_optimizer, 5, 13},
      {"_fused_adagrad", fused_optimizer, 3, 7},
      {"_fused_sgd", fused_optimizer, 3, 4},
  };
}
// NOLINTEND(readability-trailing-comma)

}  // namespace opprof::aten
