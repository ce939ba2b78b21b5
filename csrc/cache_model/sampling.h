// A call's misses: counted if that is quick, and otherwise estimated from a part of its steps.
#pragma once

#include "cache_model/hierarchy.h"
#include "cache_model/walk.h"

namespace opprof::cache {

// In lookups, as Hierarchy::work counts them.
constexpr int64_t kUsualBudget = 9'000'000;

struct Estimate {
  Misses misses{};
  bool is_sampled = false;
};

// From cold caches.
Estimate estimate(const Plan& plan, Hierarchy& hierarchy, int64_t budget = kUsualBudget);

}  // namespace opprof::cache
