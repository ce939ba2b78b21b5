// The last resort: times nodes through the scheduler's callback, with ggml's public API alone.
#pragma once

#include "adapters/ggml/graph_run.h"

namespace opprof::ggml {

// Replaces the program's own callback while it lives, and forwards every call that it would have received.
class NodeCallback {
 public:
  NodeCallback(GraphRun& run, Scheduler* scheduler, Callback program_callback);
  NodeCallback(const NodeCallback&) = delete;
  NodeCallback& operator=(const NodeCallback&) = delete;
  ~NodeCallback();

  // Whether the calling thread has one.
  static bool is_set();

 private:
  bool wants(Tensor* node);
  bool has_run(Tensor* node);

  GraphRun& run_;
  Scheduler* scheduler_;
  Callback program_callback_;
  size_t index_ = 0;
  bool program_wants_node_ = false;
  bool ends_a_pair_ = false;
  std::optional<opprof_work> work_;
  const char* backend_ = nullptr;
  int64_t start_ns_ = 0;
  std::optional<OpenCall> profiler_time_;
};

}  // namespace opprof::ggml
