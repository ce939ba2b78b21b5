// The threads of the CPU backend as they run one graph: when each starts a node, and how long it works on it.
#pragma once

#include <atomic>
#include <vector>

#include "adapters/ggml/costs.h"

namespace opprof::ggml {

// A node that the backend is expected to run.
struct Task {
  const Tensor* node;
  Cost cost;
  bool cost_depends_on_data;
};

// One thread's part in one task.
struct ThreadTiming {
  int64_t start_ns;
  int64_t work_ns;  // outside barriers
  bool is_fused_with_next;
};

// A thread writes only before it enters a barrier. The last barrier then orders all its writes before the
// end of the graph, though it may still be on its way out when the caller reads them.
class Team {
 public:
  // Null if too many graphs are running at once. The tasks must outlive `release`.
  static Team* acquire(std::vector<Task>& tasks, DataCosts& costs);
  void release();

  // The hooks, on any thread.
  static void start_node(const ComputeParams* params, const Tensor* node, bool is_fused_with_next);
  static void barrier(Barrier real, void* pool);
  static bool has_this_thread();

  // After the graph has run, on the thread that ran it.
  bool saw_every_task() const;
  // Without it, only the tasks' starts are known. It leaves a note, and then stays false for every graph.
  static bool saw_every_barrier();
  size_t threads() const { return threads_; }
  const ThreadTiming& timing(size_t thread, size_t task) const { return lanes_[thread].timings[task]; }
  // A task lasts from the first thread's start to the next task's, or to the end of the last barrier.
  int64_t start_ns(size_t task) const;

 private:
  struct alignas(64) Lane {
    std::vector<ThreadTiming> timings;
    size_t next_task = 0;
  };
  struct Member;

  static Member& member();
  static bool join(Member& self, const ComputeParams& params, const Tensor* node);

  std::atomic<bool> is_taken_{false};
  std::atomic<const Tensor*> first_node_{nullptr};  // how a thread finds its team
  std::atomic<uint64_t> generation_{0};             // and how it learns that the graph is over
  std::vector<Task>* tasks_ = nullptr;
  DataCosts* costs_ = nullptr;
  size_t threads_ = 0;
  std::vector<Lane> lanes_;
};

}  // namespace opprof::ggml
