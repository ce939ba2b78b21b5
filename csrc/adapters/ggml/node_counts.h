// The counters of a node that ran on the host.
#pragma once

#include "adapters/ggml/graph_run.h"

namespace opprof::ggml {

class NodeCounts {
 public:
  void add_work_and_wait(const WorkAndWait& times);
  // This and `add_sources` decide which of the machine's limits the node is held against.
  void add_threads(size_t threads);
  // Which caches its inputs had been pushed out of. Call it for each node, in the order in which they ran.
  void add_sources(const Library& ggml, Step step, const Row& row);

  // The work then points into this object.
  void attach_to(opprof_work& work) const {
    work.counts = counts_.data();
    work.count_size = size_;
  }

 private:
  void add(opprof_counter counter, int64_t amount) { counts_[size_++] = {counter, amount}; }

  std::array<opprof_count, 6> counts_{};
  size_t size_ = 0;
};

}  // namespace opprof::ggml
