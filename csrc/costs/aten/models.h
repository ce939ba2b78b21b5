// The cost models of PyTorch's ATen ops. docs/reference/cost-models.md lists them.
#pragma once

#include <string_view>
#include <vector>

#include "costs/aten/tally.h"

namespace opprof::aten {

// The type of a result, where it has to be inferred.
enum class Yields : uint8_t { kSame, kFloats, kReals, kBools, kIndices, kSums, kTwo, kWithIndices };

// Ops that share a formula and its parameters.
struct Family {
  const char* names;  // ATen's own have no "aten::", and no "_" for working in place
  void (*formula)(Tally& tally, const Family& family);
  size_t operands = 1;  // how many of the first arguments are read
  double flops = 0;     // for each element
  size_t option = 0;    // the place of an argument that the formula depends on, if it has one
  Yields yields = Yields::kSame;
};

std::vector<Family> elementwise_families();
std::vector<Family> reduction_families();
std::vector<Family> movement_families();
std::vector<Family> product_families();
std::vector<Family> layer_families();
std::vector<Family> packed_families();
std::vector<Family> recurrent_families();

// A convolution's shape: the input's sizes, the weight's, and the stride along each axis.
template <class Stride>
void set_convolution_shape(Tally& tally, const Tensor& input, const Tensor& weight, const Stride& stride) {
  if (input.rank != weight.rank || input.rank > 5) return;
  tally.add_to_shape(OPPROF_SHAPE_CONVOLUTION, input);
  tally.add_to_shape(OPPROF_SHAPE_CONVOLUTION, weight);
  for (int axis = 2; axis < input.rank; ++axis)
    tally.add_to_shape(OPPROF_SHAPE_CONVOLUTION, {stride(static_cast<size_t>(axis) - 2)});
}

void moves_nothing(Tally& tally, const Family& family);

using Model = opprof_aten_model;

// Null if the op has no model.
const Model* find_model(std::string_view name);

// With a null model the cost is that of the operands, with unknown operations.
void estimate(const Model* model, const opprof_aten_call& call, opprof_aten_cost& cost);

}  // namespace opprof::aten

struct opprof_aten_model {
  const opprof::aten::Family* family;
  opprof_aten_work work;
  bool is_in_place;
  bool is_foreach;  // applies the formula to each place of its lists
};
