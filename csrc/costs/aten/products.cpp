// Matrix products, convolutions, attention and factorisations.
#include "costs/aten/models.h"
#include "costs/flops.h"

namespace opprof::aten {
namespace {

constexpr double kStatisticBytes = 4;

// The factors are the last two operands. One before them is added, unless `beta` is 0.
void product(Tally& tally, const Family& family) {
  const size_t first = family.operands - 2;
  const Tensor& left = tally.tensor(first);
  const Tensor& right = tally.tensor(first + 1);
  const double batch = volume(left, 0, left.rank - 2);
  const double m = left.rank > 1 ? length(left, -2) : 1;
  const double n = right.rank > 1 ? length(right, -1) : 1;
  const double k = length(left, -1);
  const double matrices_out = family.yields == Yields::kSums ? 1 : batch;
  tally.read_arguments(first > 0 && tally.number(family.operands) == 0 ? first : 0, family.operands);
  tally.write_results(family.yields == Yields::kFloats ? kUnknown : matrices_out * m * n * left.item_bytes);
  tally.compute(batch * flops::matmul(m, n, k));
  tally.set_product_shape(batch, m, n, k);
  tally.takes_any_order = true;
}

// Two factors, and then their scales and a bias. A matrix is cut into groups by a list of offsets, so each
// of its rows or columns is in one product.
void scaled_product(Tally& tally, const Family& /*family*/) {
  const Tensor& left = tally.tensor(0);
  const Tensor& right = tally.tensor(1);
  const double batch = left.rank == 3 && right.rank == 3 ? length(left, 0) : 1;
  const double m = length(left, -2);
  const double n = length(right, -1);
  const double k = length(left, -1);
  // Fewer rows than groups, as when experts decode one token, leave the other groups' weights unread.
  const bool skips_groups = left.rank == 2 && right.rank == 3 && m < length(right, 0);
  tally.read(left);
  if (skips_groups) tally.read_bytes(m * k * n * right.item_bytes);
  tally.read_arguments(skips_groups ? 2 : 1, tally.count());
  tally.write_results(kUnknown);
  tally.compute(batch * flops::matmul(m, n, k));
  tally.set_product_shape(batch, m, n, k);
  tally.takes_any_order = true;
}

// Every weight meets every position of the output, or of the input if the convolution is transposed.
double convolution_flops(double positions, const Tensor& weight) { return 2 * positions * elements(weight); }

double positions_of(const Tensor& images) { return length(images, 0) * volume(images, 2, images.rank); }

// input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
void convolution(Tally& tally, const Family& /*family*/) {
  const Tensor& input = tally.tensor(0);
  const Tensor& weight = tally.tensor(1);
  const double transposed = tally.number(6);
  const double channels = transposed == 1 ? length(weight, 1) * tally.number(8) : length(weight, 0);
  double positions = std::isnan(transposed) ? kUnknown : length(input, 0);
  for (int axis = 2; axis < weight.rank; ++axis) {
    const auto option = [&](size_t at) { return tally.item(at, static_cast<size_t>(axis) - 2); };
    const double reach = (option(5) * (length(weight, axis) - 1)) + 1 - (2 * option(4));
    positions *= transposed == 1 ? ((length(input, axis) - 1) * option(3)) + reach + option(7)
                                 : std::floor((length(input, axis) - reach) / option(3)) + 1;
  }
  tally.read_arguments(0, 3);
  tally.write_results(positions * channels * input.item_bytes);
  tally.compute(convolution_flops(transposed == 1 ? positions_of(input) : positions, weight));
  set_convolution_shape(tally, input, weight, [&](size_t axis) { return tally.item(3, axis); });
  tally.takes_any_order = true;
}

// gradient, input, weight, bias_sizes, stride, padding, dilation, transposed, output_padding, groups,
// output_mask
void convolution_backward(Tally& tally, const Family& /*family*/) {
  const Tensor& gradient = tally.tensor(0);
  const Tensor& input = tally.tensor(1);
  const Tensor& weight = tally.tensor(2);
  const double of_input = tally.item(10, 0);
  const double of_weight = tally.item(10, 1);
  tally.read(gradient);
  tally.read_bytes((of_input * distinct_bytes(weight)) + (of_weight * distinct_bytes(input)));
  tally.write_results((of_input * bytes(input)) + (of_weight * bytes(weight)) +
                      (tally.item(10, 2) * length(gradient, 1) * weight.item_bytes));
  tally.compute((of_input + of_weight) *
                convolution_flops(positions_of(tally.number(7) == 1 ? input : gradient), weight));
  set_convolution_shape(tally, input, weight, [&](size_t axis) { return tally.item(4, axis); });
  tally.takes_any_order = true;
}

// `option` is the query, which the key and the value follow. Only the matrix products are counted.
void attention(Tally& tally, const Family& family) {
  const Tensor& query = tally.tensor(family.option);
  const Tensor& key = tally.tensor(family.option + 1);
  const Tensor& value = tally.tensor(family.option + 2);
  const double rows = volume(query, 0, query.rank - 1);
  const double by_key = flops::matmul(rows, length(key, -2), length(key, -1));
  const double by_value = flops::matmul(rows, length(key, -2), length(value, -1));
  tally.read_arguments(0, tally.count());
  tally.add_to_shape(OPPROF_SHAPE_ATTENTION,
                     {volume(query, 0, query.rank - 3), query.rank > 2 ? length(query, -3) : 1,
                      length(query, -2), length(key, -2), length(query, -1)});
  if (family.option == 0) {
    tally.write_results(rows * ((length(value, -1) * value.item_bytes) + kStatisticBytes));
    tally.compute(by_key + by_value);
  } else {
    tally.write_results(bytes(query) + bytes(key) + bytes(value));
    // The scores are computed again, and then each product has two gradients.
    tally.compute((3 * by_key) + (2 * by_value));
  }
  tally.takes_any_order = true;
}

template <double (*flops_of)(double)>
void factorisation(Tally& tally, const Family& family) {
  const Tensor& matrices = tally.tensor(0);
  const double n = length(matrices, -1);
  const double right_sides = family.operands > 1 ? ratio(elements(tally.tensor(1)), n) : 0;
  tally.read_arguments(0, family.operands);
  tally.write_results(kUnknown);
  tally.compute(length(matrices, -2) != n
                    ? kUnknown
                    : (volume(matrices, 0, matrices.rank - 2) * flops_of(n)) + (2 * n * n * right_sides));
  tally.takes_any_order = true;
}

}  // namespace

// NOLINTBEGIN(readability-trailing-comma): a comma would spread a row over a line for each field.
std::vector<Family> product_families() {
  return {
      {"mm bmm mv dot vdot", product, 2},
      {"_int_mm", product, 2, 0, 0, Yields::kFloats},
      {"_scaled_mm _scaled_mm_v2 _grouped_mm _scaled_grouped_mm _scaled_grouped_mm_v2", scaled_product},
      {"quantized::matmul", product, 2},
      {"addmm baddbmm addmv _addmm_activation", product, 3},
      {"addbmm", product, 3, 0, 0, Yields::kSums},
      {"convolution _convolution", convolution},
      {"convolution_backward", convolution_backward},
      {"_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention "
       "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention",
       attention},
      {"_scaled_dot_product_flash_attention_for_cpu_backward _scaled_dot_product_flash_attention_backward "
       "_scaled_dot_product_efficient_attention_backward _scaled_dot_product_cudnn_attention_backward",
       attention, 1, 0, 1},
      {"linalg_cholesky_ex", factorisation<flops::cholesky>},
      {"linalg_inv_ex", factorisation<flops::inverse>},
      {"linalg_lu_factor_ex _linalg_det _linalg_slogdet", factorisation<flops::lu>},
      {"_linalg_solve_ex", factorisation<flops::lu>, 2},
  };
}
// NOLINTEND(readability-trailing-comma)

}  // namespace opprof::aten
