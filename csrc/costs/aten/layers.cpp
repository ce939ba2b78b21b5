// Norms, pooling and the negative log-likelihood.
#include "costs/aten/models.h"

namespace opprof::aten {
namespace {

// For each element: a sum for the mean, three steps for the variance, and a scaling.
constexpr double kNormFlops = 5;
// With stored statistics a norm is one multiplication and one addition.
constexpr double kStoredNormFlops = 2;
// Normalising again, two sums over the gradient, and combining them.
constexpr double kNormGradientFlops = 10;

double count_of(const Tally& tally, size_t weight_at) {
  return (tally.has_tensor(weight_at) ? 1 : 0) + (tally.has_tensor(weight_at + 1) ? 1 : 0);
}

void norm(Tally& tally, double groups, double flops_each) {
  const Tensor& input = tally.tensor(0);
  tally.read_arguments(0, tally.count());
  tally.write_results(bytes(input) + (2 * groups * input.item_bytes));
  tally.compute(flops_each * elements(input));
}

// input, normalized_shape, weight, bias
void layer_norm(Tally& tally, const Family& /*family*/) {
  norm(tally, ratio(elements(tally.tensor(0)), tally.product(1)), kNormFlops + count_of(tally, 2));
}

// input, normalized_shape, weight. It has no mean, and keeps one statistic.
void rms_norm(Tally& tally, const Family& /*family*/) {
  norm(tally, ratio(elements(tally.tensor(0)), tally.product(1)) / 2, kNormFlops - 2 + count_of(tally, 2));
}

// input, weight, bias, N, C, HxW, group
void group_norm(Tally& tally, const Family& /*family*/) {
  norm(tally, tally.number(3) * tally.number(6), kNormFlops + count_of(tally, 1));
}

// input, weight, bias, running_mean, running_var, training. `option` is `training`, if the op has it.
void batch_norm(Tally& tally, const Family& family) {
  double trains = family.option > 0 ? tally.number(family.option) : family.flops;
  // One overload has no running statistics, and always computes its own.
  if (tally[3].kind == OPPROF_ATEN_BOOL) trains = 1;
  norm(tally, trains * length(tally.tensor(0), 1),
       (trains * (kNormFlops + count_of(tally, 1))) + ((1 - trains) * kStoredNormFlops));
  if (trains != 1) return;
  tally.write_argument(3);
  tally.write_argument(4);
}

// gradient, input, and what the forward op kept. `option` is the mask of the wanted gradients, if the op has
// it.
void norm_backward(Tally& tally, const Family& family, double weights) {
  const Tensor& input = tally.tensor(1);
  const auto wanted = [&](size_t at) {
    if (family.option == 0) return 1.0;
    return tally[family.option].count == 2 && at == 2 ? 0 : tally.item(family.option, at);
  };
  tally.read_arguments(0, family.operands);
  tally.write_results((wanted(0) * bytes(input)) + ((wanted(1) + wanted(2)) * weights * input.item_bytes));
  tally.compute(((wanted(0) * kNormGradientFlops) + (2 * wanted(1)) + wanted(2)) * elements(input));
}

void layer_norm_backward(Tally& tally, const Family& family) {
  norm_backward(tally, family, tally.product(2));
}

void channel_norm_backward(Tally& tally, const Family& family) {
  norm_backward(tally, family, length(tally.tensor(1), 1));
}

double window_of(const Tally& tally, size_t kernel_at, int axes) {
  double window = 1;
  for (int axis = 0; axis < axes; ++axis) window *= tally.item(kernel_at, static_cast<size_t>(axis));
  return window;
}

// input, kernel_size, stride, padding, then dilation if it yields indices, and ceil_mode
template <int kAxes>
void pool(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  const bool has_indices = family.yields == Yields::kWithIndices;
  const double rounds_up = tally.number(has_indices ? 5 : 4);
  double results = volume(input, 0, input.rank - kAxes);
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto option = [&](size_t at) { return tally.item(at, static_cast<size_t>(axis)); };
    const double stride = option(tally[2].kind == OPPROF_ATEN_INTS && tally[2].count == 0 ? 1 : 2);
    const double padded = length(input, axis - kAxes) + option(3);
    const double room = padded + option(3) - ((has_indices ? option(4) : 1) * (option(1) - 1)) - 1;
    const double steps = std::floor((room + (rounds_up * (stride - 1))) / stride);
    // A window never starts in the padding at the end.
    results *= steps * stride >= padded ? steps : steps + 1;
  }
  tally.read(input);
  tally.write_results(results * (input.item_bytes + (has_indices ? kIndexBytes : 0)));
  tally.compute(results * window_of(tally, 1, kAxes));
}

template <int kAxes>
void adaptive_pool(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  const double results = volume(input, 0, input.rank - kAxes) * window_of(tally, 1, kAxes);
  tally.read(input);
  tally.write_results(results *
                      (input.item_bytes + (family.yields == Yields::kWithIndices ? kIndexBytes : 0)));
  tally.compute(elements(input));
}

// gradient, input. Only the input's shape is used. `option` is the indices of the maxima, if the op has them.
void pool_backward(Tally& tally, const Family& family) {
  tally.read(tally.tensor(0));
  if (family.option > 0) tally.read(tally.tensor(family.option));
  tally.write_results(bytes(tally.tensor(1)));
  tally.compute(elements(tally.tensor(family.option > 0 ? 0 : 1)));
}

// input, target, weight, reduction
void nll_loss(Tally& tally, const Family& /*family*/) {
  const double targets = elements(tally.tensor(1));
  const double reduces = std::min(tally.number(3), 1.0);
  tally.read_arguments(1, 3);
  tally.read_bytes(targets * tally.tensor(0).item_bytes);
  tally.write_results((reduces + ((1 - reduces) * targets) + 1) * tally.tensor(0).item_bytes);
  tally.compute(targets);
}

// gradient, input, target, weight
void nll_loss_backward(Tally& tally, const Family& /*family*/) {
  tally.read(tally.tensor(0));
  tally.read_arguments(2, 4);
  tally.write_results(bytes(tally.tensor(1)));
  tally.compute(elements(tally.tensor(2)));
}

}  // namespace

// NOLINTBEGIN(readability-trailing-comma): a comma would spread a row over a line for each field.
std::vector<Family> layer_families() {
  return {
      {"native_layer_norm", layer_norm},
      {"_fused_rms_norm", rms_norm},
      {"native_group_norm", group_norm},
      {"native_batch_norm _native_batch_norm_legit cudnn_batch_norm miopen_batch_norm", batch_norm, 1, 0, 5},
      {"_batch_norm_with_update", batch_norm, 1, 1},
      {"_native_batch_norm_legit_no_training _batch_norm_no_update", batch_norm, 1, 0},
      {"native_layer_norm_backward", layer_norm_backward, 6, 0, 7},
      {"_fused_rms_norm_backward", layer_norm_backward, 5, 0, 5},
      {"native_group_norm_backward", channel_norm_backward, 5, 0, 9},
      {"native_batch_norm_backward batch_norm_backward", channel_norm_backward, 7, 0, 9},
      {"cudnn_batch_norm_backward miopen_batch_norm_backward", channel_norm_backward, 7},
      {"max_pool2d_with_indices", pool<2>, 1, 0, 0, Yields::kWithIndices},
      {"max_pool3d_with_indices", pool<3>, 1, 0, 0, Yields::kWithIndices},
      {"avg_pool2d", pool<2>},
      {"avg_pool3d", pool<3>},
      {"adaptive_max_pool2d", adaptive_pool<2>, 1, 0, 0, Yields::kWithIndices},
      {"adaptive_max_pool3d", adaptive_pool<3>, 1, 0, 0, Yields::kWithIndices},
      {"_adaptive_avg_pool2d", adaptive_pool<2>},
      {"_adaptive_avg_pool3d", adaptive_pool<3>},
      {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward", pool_backward, 1, 0, 7},
      {"adaptive_max_pool2d_backward adaptive_max_pool3d_backward", pool_backward, 1, 0, 2},
      {"avg_pool2d_backward avg_pool3d_backward _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward",
       pool_backward},
      {"nll_loss_forward nll_loss2d_forward", nll_loss},
      {"nll_loss_backward nll_loss2d_backward", nll_loss_backward},
  };
}
// NOLINTEND(readability-trailing-comma)

}  // namespace opprof::aten
