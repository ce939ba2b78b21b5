// Quantised ops, and others whose weights are packed for one kernel. The result gives the weights' sizes.
#include "costs/aten/models.h"
#include "costs/flops.h"

namespace opprof::aten {
namespace {

// `option` is the bytes of each weight, if the weights are an object rather than a tensor.
void packed_linear(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  const double m = volume(input, 0, input.rank - 1);
  const double n = length(tally.result(), -1);
  const double k = length(input, -1);
  tally.read_arguments(0, tally.count());
  tally.read_bytes(n * k * static_cast<double>(family.option));
  tally.write_results(kUnknown);
  tally.compute(flops::matmul(m, n, k));
  tally.set_product_shape(1, m, n, k);
  tally.takes_any_order = true;
}

// input, weight. The adapter describes the packed weights as a tensor, and their stride as the next argument.
// `option` is 1 if the convolution is transposed.
void packed_convolution(Tally& tally, const Family& family) {
  const Tensor& input = tally.tensor(0);
  const Tensor& weight = tally.tensor(1);
  const Tensor& images = family.option == 1 ? input : tally.result();
  tally.read_arguments(0, 2);
  tally.write_results(kUnknown);
  tally.compute(2 * length(images, 0) * volume(images, 2, images.rank) * elements(weight));
  set_convolution_shape(tally, input, weight, [&](size_t axis) { return tally.item(2, axis); });
  tally.takes_any_order = true;
}

void converts(Tally& tally, const Family& family) {
  tally.read_arguments(0, family.operands);
  tally.write_results(kUnknown);
  tally.compute(family.flops * tally.result_elements(kUnknown));
}

}  // namespace

// NOLINTBEGIN(readability-trailing-comma): a comma would spread a row over a line for each field.
std::vector<Family> packed_families() {
  return {
      {"quantized::linear quantized::linear_relu quantized::linear_leaky_relu quantized::linear_tanh "
       "quantized::linear_dynamic quantized::linear_relu_dynamic _quantized::linear "
       "_quantized::linear_dynamic "
       "quantized::linear_with_input_q_dq_qweight_dq_output_fp32 "
       "quantized::linear_with_input_q_dq_qweight_dq_relu_output_fp32",
       packed_linear, 1, 0, 1},
      {"quantized::linear_dynamic_fp16 quantized::linear_relu_dynamic_fp16", packed_linear, 1, 0, 2},
      {"_weight_int8pack_mm _weight_int4pack_mm _weight_int4pack_mm_for_cpu "
       "_weight_int4pack_mm_with_scales_and_zeros _dyn_quant_matmul_4bit mkldnn::_linear_pointwise",
       packed_linear},
      {"quantized::conv1d quantized::conv2d quantized::conv3d quantized::conv1d_relu quantized::conv2d_relu "
       "quantized::conv3d_relu quantized::conv1d_dynamic quantized::conv2d_dynamic quantized::conv3d_dynamic",
       packed_convolution},
      {"quantized::conv_transpose1d quantized::conv_transpose2d quantized::conv_transpose3d",
       packed_convolution, 1, 0, 1},
      {"quantize_per_tensor quantize_per_channel dequantize", converts, 1, 2},
      {"quantized::add quantized::add_relu quantized::mul quantized::mul_relu", converts, 2, 1},
  };
}
// NOLINTEND(readability-trailing-comma)

}  // namespace opprof::aten
