// Where in a language model each node lies, going by the names that llama.cpp gives its tensors.
#pragma once

#include <vector>

#include "adapters/ggml/library.h"

namespace opprof::ggml {

struct Nodes {
  Tensor** first;
  size_t count;

  Tensor& operator[](size_t index) const { return *first[index]; }
};

// Enough of them to hold the inputs and the first attention.
constexpr size_t kNodesOfFirstLayer = 64;

struct ModelPart {
  int layer = -1;
  const char* block = nullptr;
};

// One for each node. All are empty for a graph that has no names with layers in them.
std::vector<ModelPart> model_parts_of(const Library& ggml, Nodes nodes);

constexpr const char* kPrompt = "prompt";
constexpr const char* kGeneration = "generation";

struct Batch {
  const char* phase = nullptr;
  int64_t tokens = 0;
};

// It reads the tokens' positions, so it must be asked before the graph runs.
Batch batch_of(const Library& ggml, Graph* graph, Nodes nodes);

}  // namespace opprof::ggml
