#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "core/records/statistics.h"

namespace opprof {

// What `rerun=auto` knows about one op at one size.
struct RerunHistory {
  std::optional<int64_t> estimate_ns;  // of one run
  int64_t spent_ns = 0;
  Moments runs;

  bool is_steady() const;
};

// Shares out the time for extra runs under `rerun=auto`. The session's mutex guards it.
class AutoRerun {
 public:
  static constexpr int64_t kMostPerKeyNs = 50'000'000;
  static constexpr size_t kMostKeys = 65'536;

  // A rerun_key is an adapter's hash of an op and its size. Null once there are too many.
  RerunHistory* history(uint64_t rerun_key);

  // The time that more runs may take, after `wall_ns` of the session.
  int64_t allowance_ns(const RerunHistory& history, int64_t wall_ns) const;

  void charge(RerunHistory& history, int64_t ns);

 private:
  std::unordered_map<uint64_t, RerunHistory> histories_;
  int64_t spent_ns_ = 0;
};

}  // namespace opprof
