// Fused recurrent layers. As for attention, only the matrix products are counted.
#include "costs/aten/models.h"

namespace opprof::aten {
namespace {

constexpr double kHalfCode = 5;  // in c10::ScalarType

// Every weight meets every step of every sequence.
void add_products(Tally& tally, double weights) {
  const Tensor& input = tally.tensor(0);
  tally.write_results(kUnknown);
  tally.compute(2 * volume(input, 0, input.rank - 1) * weights);
  tally.add_to_shape(OPPROF_SHAPE_PLAIN, input);
  tally.takes_any_order = true;
}

// The matrices are among the first `operands` arguments, after the input. `flops` is how many products each
// is in: one, or two for the gradients.
void layers(Tally& tally, const Family& family) {
  double weights = 0;
  for (size_t at = 1; at < family.operands; ++at) {
    for_each_tensor(tally[at],
                    [&](const Tensor& tensor) { weights += tensor.rank == 2 ? elements(tensor) : 0; });
  }
  tally.read_arguments(0, tally.count());
  add_products(tally, family.flops * weights);
}

// The first hidden state follows the input, or the sizes of a packed sequence's batches.
const Tensor& hidden_state(const Tally& tally) {
  for (const size_t at : {1, 2}) {
    const Value& value = tally[at];
    const bool has_tensors = value.kind == OPPROF_ATEN_TENSOR || value.kind == OPPROF_ATEN_TENSORS;
    if (has_tensors && value.count > 0 && value.tensors[0].items == OPPROF_ATEN_FLOATS)
      return value.tensors[0];
  }
  throw Unfit();
}

// `flops` is the gates. `option` is 1 if the last argument but one is the weights' dtype, which nothing else
// tells.
void packed_layers(Tally& tally, const Family& family) {
  const Tensor& state = hidden_state(tally);
  const double hidden = length(state, -1);
  const double width = length(tally.result(), -1);
  const double directions = ratio(width, hidden);
  const double cells = volume(state, 0, state.rank - 2);
  const double inputs = (directions * length(tally.tensor(0), -1)) + ((cells - directions) * width);
  const double weights = family.flops * hidden * (inputs + (cells * hidden));
  const double item_bytes = tally.number(tally.count() - 2) == kHalfCode ? 2 : 1;
  tally.read_arguments(0, tally.count());
  tally.read_bytes(family.option == 1 ? weights * item_bytes : kUnknown);
  add_products(tally, weights);
}

}  // namespace

// NOLINTBEGIN(readability-trailing-comma): a comma would spread a row over a line for each field.
std::vector<Family> recurrent_families() {
  return {
      {"mkldnn_rnn_layer", layers, 3, 1},
      {"mkldnn_rnn_layer_backward", layers, 3, 2},
      {"_cudnn_rnn miopen_rnn", layers, 2, 1},
      {"_cudnn_rnn_backward miopen_rnn_backward", layers, 2, 2},
      {"quantized_lstm", packed_layers, 1, 4, 1},
      {"quantized::quantized_lstm_cell_dynamic", packed_layers, 1, 4},
      {"quantized_gru quantized::quantized_gru_cell_dynamic", packed_layers, 1, 3},
      {"quantized::quantized_rnn_tanh_cell_dynamic quantized::quantized_rnn_relu_cell_dynamic", packed_layers,
       1, 1},
  };
}
// NOLINTEND(readability-trailing-comma)

}  // namespace opprof::aten
