// Runs and times the part of a graph that one backend is given.
#pragma once

#include "adapters/ggml/graph_run.h"

namespace opprof::ggml {

// A backend, or the CPU code called directly with a plan.
class Executor {
 public:
  Executor(ComputeOnBackend real, Backend* backend) : on_backend_(real), backend_(backend) {}
  Executor(ComputeWithPlan real, void* plan) : with_plan_(real), plan_(plan) {}

  // The hooks that it passes through on its way do nothing.
  int compute(Graph* graph) const;
  static bool is_computing();

  const char* name(const Library& ggml) const {
    return backend_ == nullptr ? "CPU" : ggml.backend_name(backend_);
  }
  Backend* backend() const { return backend_; }
  void wait(const Library& ggml) const {
    if (backend_ != nullptr) ggml.backend_synchronize(backend_);
  }

 private:
  ComputeOnBackend on_backend_ = nullptr;
  Backend* backend_ = nullptr;
  ComputeWithPlan with_plan_ = nullptr;
  void* plan_ = nullptr;
};

// Whether it works in the host's memory, and has finished when it returns.
inline bool is_on_host(std::string_view backend) { return backend == "CPU" || backend == "BLAS"; }

// Whether to give a device one node at a time: the flag sync asks for it, and it is known to do no harm.
bool is_timed_by_node(std::string_view backend);

// `split` starts at the run's node `first`. Gives ggml's status.
int run_split(GraphRun& run, const Executor& executor, Graph* split, size_t first);

}  // namespace opprof::ggml
