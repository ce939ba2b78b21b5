// The cost models of PyTorch's ATen ops. docs/pytorch.md lists them.
#pragma once

#include <string_view>
#include <vector>

#include "costs/aten/tally.h"

namespace opprof::aten {

// The type of a result, where it has to be inferred.
enum class Yields : uint8_t { kSame, kFloats, kReals, kBools, kIndices, kSums, kTwo, kWithIndices };

// Ops that share a formula and its parameters.
struct Family {
  const char* names;  // without "aten::" and without the "_" of an op that works in place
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
