// One run of a whole graph, which a scheduler may split among backends. It is the relay row `ggml_graph`.
#pragma once

#include <optional>

#include "adapters/ggml/open_call.h"
#include "adapters/ggml/plan.h"

namespace opprof::ggml {

struct WorkAndWait {
  int64_t work_ns = 0;
  int64_t wait_ns = 0;

  std::array<opprof_count, 2> counts() const;
};

// The counters for time that a graph took, which ends now. Under llama-bench they also have its own clock's.
std::vector<opprof_count> time_counts(int64_t wall_ns, int64_t now_ns);

class GraphRun {
 public:
  GraphRun(const Library& ggml, Graph* graph, Scheduler* scheduler = nullptr);
  GraphRun(const GraphRun&) = delete;
  GraphRun& operator=(const GraphRun&) = delete;
  ~GraphRun();

  // The calling thread's innermost run, or null.
  static GraphRun* current();

  // False while the profiler is off, and inside an op that owns its work.
  bool is_recorded() const { return call_.get() != nullptr; }

  // Where a part of the graph starts in it. Empty for another graph.
  std::optional<size_t> index_of(Graph* part) const;

  // Call it before the first node runs. A scheduler has allocated and reordered the nodes only by then.
  void prepare();
  bool is_prepared() const { return plan_ != nullptr; }

  const Library& ggml() const { return ggml_; }
  Nodes nodes() const { return nodes_; }
  Plan& plan() const { return *plan_; }
  DataCosts& data_costs() { return data_costs_; }

  const Row& row(size_t index, bool is_fused, const char* backend) {
    return plan_->row(nodes_, index, is_fused, backend);
  }
  // For a node that is about to run.
  Cost cost_now(size_t index, const Row& row);
  opprof_work work(const Row& row, const Cost& cost) const;
  // For time that is not one node's.
  opprof_work work_named(const char* name, const char* block) const;

  WorkAndWait& thread_totals(size_t number);

  // Whether the scheduler lets its devices run on while it starts the next graph.
  bool is_pipelined() const { return scheduler_ != nullptr && ggml_.sched_get_n_copies(scheduler_) > 1; }
  void note_launch() { is_in_flight_ = true; }
  void note_wait(const Scheduler* scheduler) { is_in_flight_ = is_in_flight_ && scheduler != scheduler_; }

  void finish(int status);

 private:
  const Library& ggml_;
  const Nodes nodes_;
  Scheduler* const scheduler_;
  GraphRun* const outer_;
  OpenCall call_;
  const opprof_place place_;
  const int64_t began_ns_;
  const int64_t carried_ns_;  // of the graph before it in a pipeline
  const Configuration configuration_;
  bool is_in_flight_ = false;
  std::shared_ptr<Plan> plan_;
  DataCosts data_costs_;
  std::vector<WorkAndWait> threads_;
};

}  // namespace opprof::ggml
