#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/system.h"

namespace opprof::probes {

// One timed repetition.
struct Sample {
  double work;  // bytes moved, or operations
  int64_t wall_ns;
  int64_t cpu_ns;  // of the slowest thread; below the wall time if other work got in the way
};

struct Measurement {
  std::string way;  // the fastest of those tried
  std::vector<Sample> samples;
  std::vector<Sample> trials;  // one for each way: no repetitions, but evidence of what is possible
};

struct Effort {
  int repetitions;
  int64_t sample_ns;  // a repetition runs for about this long, or else for one pass
  int64_t budget_ns;  // past this, ways and repetitions are left out, but never the first
  bool warms_up;      // worth its time unless the arrays are far larger than the caches
};

}  // namespace opprof::probes
