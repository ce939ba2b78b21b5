// What sets one graph's speed apart from another's: its model, threads, options and phase.
#pragma once

#include "adapters/ggml/model_parts.h"
#include "opprof.h"

namespace opprof::ggml {

struct Configuration {
  opprof_labels labels = 0;  // which every record of the graph has
  int64_t tokens = 0;
  bool is_untimed = false;  // by llama-bench, so its nodes need no rows of their own

  // Ask once for each graph, before it runs.
  static Configuration of(const Library& ggml, Graph* graph, Nodes nodes);
};

// llama.cpp tells the CPU backend before each graph, from the thread that computes it.
void note_cpu_threads(int threads);

}  // namespace opprof::ggml
