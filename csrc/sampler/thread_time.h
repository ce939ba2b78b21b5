// Shares one thread's time outside ops among its samples.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "sampler/sample.h"

namespace opprof::sampler {

struct Total {
  int64_t ns = 0;
  int64_t count = 0;
};
using Totals = std::map<Sample, Total>;

inline void add_totals(const Totals& from, Totals& to) {
  for (const auto& [sample, total] : from) {
    to[sample].ns += total.ns;
    to[sample].count += total.count;
  }
}

struct ThreadClocks {
  int64_t wall_ns = 0;
  int64_t measured_ns = 0;  // in finished ops and extra work

  int64_t outside_ns() const { return wall_ns - measured_ns; }
};

// The time outside ops is known exactly whenever no op is open. So samples are not counted and scaled: the
// time between two of them goes half to each. A line's error is then about one sample, however many ops
// interrupt it and however late the sampler wakes.
class ThreadTime {
 public:
  explicit ThreadTime(const ThreadClocks& from) : settled_(from) {}

  // The time up to `now` was not sampled.
  void skip_to(const ThreadClocks& now);

  // For a thread outside any op. `queued_ns` is how long it has ever been ready to run with no CPU.
  void add(const Sample& sample, const ThreadClocks& now, int64_t queued_ns);
  // For a thread in a hook. The sample gets its share once no op is open.
  void add_overhead(const Sample& sample) { overhead_[sample] += 1; }
  // For a thread in an op or in extra work, whose time is measured. The sample counts only if that never
  // ends.
  void add_busy(const Sample& sample, const ThreadClocks& now);
  // The latest such sample, if nothing has finished since.
  std::optional<Sample> unfinished(const ThreadClocks& now) const;

  // Shares out the time since the last sample. `busy_with` is the kind of what is still open.
  void finish(const ThreadClocks& now, std::optional<Kind> busy_with);

  const Totals& totals() const { return totals_; }

 private:
  struct Credit {
    Sample sample;
    int64_t ns;
  };

  void settle(const Sample& latest, const ThreadClocks& now);
  void credit(const Sample& sample, int64_t ns);
  void take_back(int64_t ns);

  Totals totals_;
  ThreadClocks settled_;
  std::optional<Sample> previous_;
  std::map<Sample, int64_t> overhead_;  // counts, since the time was last settled
  std::optional<Sample> busy_;
  int64_t measured_when_busy_ns_ = 0;
  std::deque<Credit> recent_;
  std::optional<int64_t> queued_ns_;
  int64_t unassigned_queued_ns_ = 0;
};

}  // namespace opprof::sampler
