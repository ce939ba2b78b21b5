// What a node must read, write and compute. docs/reference/cost-models.md lists the formulas.
#pragma once

#include <vector>

#include "adapters/ggml/library.h"

namespace opprof::ggml {

// Negative means unknown.
struct Cost {
  int64_t bytes_in = -1;
  int64_t bytes_out = -1;
  double flops = -1;
};

// A node, or an RMS_NORM and the MUL that takes its result, which backends run as one.
struct Step {
  const Tensor* first;
  const Tensor* last;

  bool is_fused() const { return first != last; }
};

bool may_fuse(const Library& ggml, const Tensor& node, const Tensor& next);

// The step's distinct inputs. The tensor that a copy or a scatter writes into is not among them.
std::vector<const Tensor*> inputs_of(const Library& ggml, Step step);

// From dimensions and types alone.
Cost cost_of(const Library& ggml, Step step);

// Attention skips what its mask hides, and a mixture reads only the experts that were chosen.
bool cost_depends_on_data(const Library& ggml, const Tensor& node);

// Reads masks and ids, so it must be asked just before the node runs. Use one for each run of a graph.
class DataCosts {
 public:
  explicit DataCosts(const Library& ggml) : ggml_(ggml) {}

  Cost of(const Tensor& node, Cost from_shapes);

 private:
  // Summed over the mask's slices.
  struct Unmasked {
    const Tensor* mask = nullptr;
    int64_t pairs = 0;
    int64_t keys = 0;
  };

  Cost of_attention(const Tensor& node, Cost cost);
  Cost of_experts(const Tensor& node, Cost cost);
  Unmasked visible_in(const Tensor& mask, int64_t queries, int64_t keys);

  const Library& ggml_;
  std::array<Unmasked, 2> masks_;  // layers with a sliding window alternate with those without
};

}  // namespace opprof::ggml
