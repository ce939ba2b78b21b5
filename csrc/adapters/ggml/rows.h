// Names a step for the profile: its op, dtypes, labels and scope.
#pragma once

#include <string>

#include "adapters/ggml/configuration.h"
#include "adapters/ggml/costs.h"
#include "adapters/ggml/model_parts.h"
#include "opprof.h"

namespace opprof::ggml {

struct Row {
  opprof_work named{};  // all but the cost and the dimensions
  Cost cost;
  std::array<int64_t, 4> dims{};
  bool reads_inputs_whole = false;
  std::string backend;

  // It points into the row.
  opprof_work work(const Cost& actual_cost) const {
    opprof_work result = named;
    result.dims = dims.data();
    result.bytes_in = actual_cost.bytes_in;
    result.bytes_out = actual_cost.bytes_out;
    result.flops = actual_cost.flops;
    return result;
  }
};

struct NodeContext {
  size_t index;  // of the step's first node in the graph
  ModelPart part;
  Configuration configuration;
  const char* backend;
};

Row row_of(const Library& ggml, Step step, const NodeContext& context);

// `others`, and this label too unless its value is null.
inline opprof_labels with_label(opprof_labels others, const char* name, const char* value) {
  return value == nullptr ? others : opprof_define_labels(others, name, value);
}

}  // namespace opprof::ggml
