// How long one GPU and each of its streams was busy, and what they waited for, in bounded memory.
// The rules are those for traces, in docs/reference/gpu-waits.md.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <vector>

#include "activity/kernel_rows.h"
#include "base/json_writer.h"

namespace opprof::activity {

struct Interval {
  int64_t start_ns;
  int64_t end_ns;
  int64_t launched_ns;
  uint32_t stream;
  uint32_t stretch;  // numbers the parts of the session between pauses
  SiteId site;
  NameId name;
  bool is_communication;
  bool is_transfer;
  bool is_to_host;
  bool is_pageable;

  bool operator>(const Interval& other) const { return start_ns > other.start_ns; }
};

class GpuTime {
 public:
  // Records come out of order, so this many are held back to be sorted.
  static constexpr size_t kWindow = 32'768;

  void add(const Interval& interval);
  // Folds those that are held back. Nothing may be added afterwards.
  void finish();

  // How many came too late to be sorted in. Their time may be counted as idle.
  int64_t late() const { return late_; }

  // Adds the keys that place a site. Without the name of its work, they name the host's code before it.
  using WriteSite = std::function<void(SiteId, const std::string* work)>;
  void write(JsonWriter& json, const KernelRows& rows, const WriteSite& write_site) const;

 private:
  // The union of intervals that come in order of their starts.
  struct Cover {
    int64_t calls = 0;
    int64_t time_ns = 0;
    int64_t end_ns = 0;
    uint32_t stretch = 0;

    // Gives the gap before it. A pause of the session is none.
    int64_t add(const Interval& interval) {
      if (calls++ == 0) end_ns = interval.start_ns;
      if (stretch != interval.stretch) end_ns = std::max(end_ns, interval.start_ns);
      const int64_t gap_ns = std::max<int64_t>(0, interval.start_ns - end_ns);
      time_ns += std::max<int64_t>(0, interval.end_ns - std::max(interval.start_ns, end_ns));
      end_ns = std::max(end_ns, interval.end_ns);
      stretch = interval.stretch;
      return gap_ns;
    }
  };

  // Work of one sort, such as communication, and the time in which nothing else ran beside it.
  struct Exposure {
    Cover chosen;
    Cover others;
    std::pair<SiteId, NameId> longest_running;
    std::map<std::pair<SiteId, NameId>, int64_t> exposed_ns;

    // `added_ns` is what the interval added to the GPU's busy time.
    void add(const Interval& interval, bool is_chosen, int64_t added_ns);
    void write_worst(JsonWriter& json, const char* key, const KernelRows& rows,
                     const WriteSite& write_site) const;
  };

  struct StreamTime {
    Cover busy;
    int64_t host_wait_ns = 0;
    int64_t kernel_wait_ns = 0;
    int64_t other_wait_ns = 0;
  };

  struct Gap {
    int64_t duration_ns;
    Interval next;
    bool waited_for_host;
  };

  void fold(const Interval& interval);
  void add_gap(int64_t gap_ns, const Interval& next);
  void write_streams(JsonWriter& json) const;

  std::priority_queue<Interval, std::vector<Interval>, std::greater<>> waiting_;
  Cover busy_, pageable_;
  Exposure communication_, transfers_;
  int64_t first_start_ns_ = 0;
  int64_t last_start_ns_ = 0;
  int64_t late_ = 0;
  int64_t idle_ns_ = 0;
  int64_t long_gaps_ns_ = 0;
  int64_t host_wait_ns_ = 0;
  int64_t host_waits_ = 0;
  int64_t after_readback_ns_ = 0;
  bool follows_readback_ = false;
  std::map<uint32_t, StreamTime> streams_;
  std::map<SiteId, int64_t> host_wait_ns_by_site_;
  std::vector<Gap> longest_gaps_;
};

}  // namespace opprof::activity
