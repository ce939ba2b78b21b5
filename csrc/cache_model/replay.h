#pragma once

#include <vector>

#include "cache_model/sweep.h"

namespace opprof::cache {

// Runs a walk through the caches. With buffers, it goes a bufferful at a time: inputs are copied in, the loop
// runs, and outputs are copied back.
class Replay {
 public:
  // Both must outlive it.
  Replay(const Walk& walk, Hierarchy& hierarchy);

  // The steps from `first` up to `end`.
  void run(int64_t first, int64_t end);

 private:
  void add_stage(std::vector<Lane> lanes);

  const Walk& walk_;
  Hierarchy& hierarchy_;
  std::vector<Walk> stage_walks_;
  std::vector<Sweep> stages_;
};

}  // namespace opprof::cache
