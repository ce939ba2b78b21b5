// What a session's activity records have been folded into, and how that goes into the profile.
#pragma once

#include <map>

#include "activity/gpu_time.h"
#include "activity/kernel_rows.h"

namespace opprof::activity {

struct Results {
  KernelRows rows;
  std::map<uint32_t, GpuTime> gpus;  // by ordinal
  bool has_true_idle_time = true;    // not if the profiler waited for a GPU, or ran work on it

  // Counts of records.
  int64_t dropped = 0;  // by CUPTI
  int64_t unknown = 0;  // of other kinds, or unreadable
  int64_t untimed = 0;
  int64_t missing = 0;  // a kernel was launched, and no record came
  int64_t without_launch = 0;
  int64_t after_their_ops = 0;

  bool has_problems() const;

  // For a copy, once the snapshot has its records.
  void add_to(Snapshot& snapshot, Session& session, uint32_t epoch);
  // Adds the counts to the open object.
  void write_counts(JsonWriter& json) const;
};

}  // namespace opprof::activity
