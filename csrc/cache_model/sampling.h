// A call's misses: counted if that is quick, and otherwise estimated from a part of its steps.
#pragma once

#include "cache_model/hierarchy.h"
#include "cache_model/walk.h"

namespace opprof::cache {

// The most that one call's model may cost, as a number of cache lookups (see Hierarchy::work).
constexpr int64_t kUsualBudget = 9'000'000;

struct Estimate {
  Misses misses{};
  bool is_sampled = false;
};

// Each call starts with empty caches.
Estimate estimate(const Plan& plan, Hierarchy& hierarchy, int64_t budget = kUsualBudget);

}  // namespace opprof::cache
