// How the preloaded library hands ggml's calls to the adapter. Each entry is given the function that it
// stands in for.
#pragma once

#include "adapters/ggml/layout.h"

namespace opprof::ggml {

using ComputeScheduled = int (*)(Scheduler*, Graph*);
using ComputeOnBackend = int (*)(Backend*, Graph*);
using ComputeWithPlan = int (*)(Graph*, void* plan);
using SetCallback = void (*)(Scheduler*, EvalCallback, void* data);
using Synchronize = void (*)(Scheduler*);
using Barrier = void (*)(void* pool);

struct Callback {
  EvalCallback function;
  void* data;
};

// The calls of llama.cpp that tell how far llama-bench has come.
enum class BenchEvent : uint8_t { kMemoryCleared, kPoolAttached, kStateRestored, kThreadsSet };

struct EntryPoints {
  // `program_callback` is the one that the program last gave this scheduler.
  int (*compute_scheduled)(ComputeScheduled real, Scheduler*, Graph*, Callback program_callback);
  int (*compute_on_backend)(ComputeOnBackend real, Backend*, Graph*);
  int (*compute_with_plan)(ComputeWithPlan real, Graph*, void* plan);
  void (*start_node)(const ComputeParams*, const Tensor*, bool is_fused_with_next);
  void (*barrier)(Barrier real, void* pool);
  void (*synchronize)(Synchronize real, Scheduler*);
  // These four are told of a call that has been made.
  void (*read_gguf)(void* real, const char* path, const GgufHeader*);
  void (*set_buffer_usage)(Buffer*, int usage);
  void (*set_cpu_threads)(int threads);
  void (*follow_bench)(BenchEvent, int threads);
  // The process is about to end without its exit handlers. A signal handler may call this.
  void (*save_before_death)();
};

constexpr const char* kAdapterFile = "libopprof_ggml.so";
constexpr const char* kEntryPointsSymbol = "opprof_ggml_entry_points";

}  // namespace opprof::ggml
