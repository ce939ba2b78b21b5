// From a call's raw times to what its record holds.
#pragma once

#include <algorithm>
#include <memory>

#include "core/records/record_table.h"
#include "core/records/timeline.h"
#include "costs/cost.h"

namespace opprof {

// Past this, a host that is in an op is more likely waiting for the device than launching.
constexpr int64_t kLongestLaunchNs = 250'000;

struct ExtraRuns {
  Spread timed;
  int64_t launch_ns = 0;  // in the timed runs, at most
  int64_t first_ns = 0;
  bool followed_own_call = false;
  bool are_warm = true;
};

struct Times {
  int64_t own_run_ns;
  int64_t total_ns;
  int64_t self_ns;
  int64_t program_ns;
};

[[gnu::always_inline]] inline void add_call(Statistics& statistics, const Cost& cost, const Times& times) {
  Totals& totals = statistics.totals;
  totals.calls.add(1);
  totals.total_ns.add(times.total_ns);
  totals.self_ns.add(times.self_ns);
  totals.program_ns.add(times.program_ns);
  // The key's traits say which of these three are known.
  totals.bytes_in.add(cost.known_bytes_in());
  totals.bytes_out.add(cost.known_bytes_out());
  totals.flops.add(std::max(cost.flops, 0.0));
  statistics.spread.add(times.own_run_ns);
}

struct FinishedCall {
  Record* record = nullptr;
  Cost cost;
  std::unique_ptr<ExtraRuns> extra;
  int64_t at_ns = 0;        // from the session's start
  int64_t own_self_ns = 0;  // of the program's own call, on whichever device ran it
  int64_t lent_ns = 0;      // the part of that which overlapping calls count as the program's time
  int64_t children_ns = 0;
  int64_t children_first_ns = 0;
  bool failed = false;
  bool gil_was_taken = false;

  // For a call on another device than the host.
  bool is_on_device = false;
  int64_t host_ns = 0;
  int64_t compile_ns = 0;
  int64_t own_launch_ns = 0;  // the host's time for which the stream may have been idle
  bool is_gap = false;        // the time between two ops, and no call
  Track* track = nullptr;     // of its stream, if there is a timeline

  Times times() const;

  // Sets `own_self_ns`. False if there is nothing to record.
  bool set_device_time(int64_t elapsed_ns);

  // Only one thread at a time may write a record.
  Times add_to_record() const;
};

}  // namespace opprof
