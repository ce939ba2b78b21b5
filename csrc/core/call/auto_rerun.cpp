#include "core/call/auto_rerun.h"

#include <algorithm>

namespace opprof {

bool RerunHistory::is_steady() const {
  constexpr int64_t kFewestRuns = 5;
  constexpr int64_t kMostRuns = 1000;
  constexpr double kRelativeError = 0.01;
  if (runs.runs.get() < kFewestRuns) return false;
  if (runs.runs.get() >= kMostRuns) return true;
  const auto count = static_cast<double>(runs.runs.get());
  const double mean = static_cast<double>(runs.sum_ns.get()) / count;
  const double variance_of_mean = ((runs.sum_squares.get() / count) - (mean * mean)) / (count - 1);
  return variance_of_mean <= kRelativeError * kRelativeError * mean * mean;
}

RerunHistory* AutoRerun::history(uint64_t rerun_key) {
  if (histories_.size() >= kMostKeys && histories_.count(rerun_key) == 0) return nullptr;
  return &histories_[rerun_key];
}

int64_t AutoRerun::allowance_ns(const RerunHistory& history, int64_t wall_ns) const {
  if (history.is_steady()) return 0;
  // Extra runs may take 80 % of the program's time. The rest allows for the hooks and for a slow run.
  const int64_t program_ns = wall_ns - spent_ns_;
  return std::min(kMostPerKeyNs - history.spent_ns, (program_ns * 4 / 5) - spent_ns_);
}

void AutoRerun::charge(RerunHistory& history, int64_t ns) {
  history.spent_ns += ns;
  spent_ns_ += ns;
}

}  // namespace opprof
