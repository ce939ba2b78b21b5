// Ties each record to the launch that it came from, and folds it. It knows nothing of CUPTI's calls, and
// its caller does the locking.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <unordered_map>

#include "activity/results.h"

namespace opprof::activity {

using RunId = uint64_t;  // never reused; 0 is none

enum class LaunchKind : uint8_t {
  kKernel,  // has one record
  kGraph,   // has one or more
  kUnsure,  // may have none, as a copy of no bytes or a launch during a capture
};

// A call to the driver or the runtime that may queue work.
struct ApiLaunch {
  Correlation correlation;
  LaunchKind kind;
  int64_t launched_ns;
};

class Trace {
 public:
  // A record that comes after this many later launches has no line.
  static constexpr size_t kLaunchesKept = 32'768;

  Results& results() { return results_; }
  void note_pause() { ++stretch_; }

  // The call holds a run from here on, and its stamps hold it from the first span on. Each releases it.
  void add_run(RunId id, bool is_own);
  void release_run(RunId id);
  // A run takes the launches of its thread while it is open. `outer` is the run that was open before.
  void open_run(RunId id, RunId outer, bool is_first_span);
  // Gives the run that is open after it.
  RunId close_run(RunId id);
  void attribute_run(RunId id, const Site& site);
  bool has_ended(RunId id) const;
  // Empty if some of the run's work has no time. Work that arrives later gets a row of its own.
  std::optional<int64_t> take_time_ns(RunId id);
  void spoil_open_runs();

  // False if neither `id` nor a run around it is open.
  bool add_in_run(const ApiLaunch& launch, RunId id);
  void add_outside_ops(const ApiLaunch& launch, const Site& site);
  void add_ignored(const ApiLaunch& launch);
  // The runtime's call made one to the driver, and the record may have the number of either.
  void add_alias(Correlation inner, Correlation outer);
  void end_launch(Correlation correlation, bool has_failed, int64_t host_ns);

  // CUPTI puts a launch's records into buffers before the launch returns, and fills in their times later.
  // So a launch has had all its records once the buffers that were out at its end have come back.
  uint64_t lend_buffer();
  void take_buffer_back(uint64_t buffer) { lent_buffers_.erase(buffer); }
  uint64_t buffers_lent() const { return last_buffer_; }
  bool has_buffers_back(uint64_t last) const {
    return lent_buffers_.empty() || *lent_buffers_.begin() > last;
  }

  void add_work(const Work& work, int64_t now_ns, bool with_timeline);

  // Of those that have returned.
  uint64_t launch_count() const { return launch_count_; }
  // Stops waiting for the records of the first `launches`.
  void settle(uint64_t launches);
  bool is_settled() const { return settled_ == launch_count_; }
  // Whether the latest settled kernel has no record, as when another profiler has taken the buffers.
  bool has_gone_silent() const;
  int64_t count_missing() const;
  // Whether a record had times that cannot be by the clock that CUPTI shows us.
  bool has_foreign_clock() const { return has_foreign_clock_; }

 private:
  struct Run {
    RunId outer = 0;
    bool is_own = false;
    int holders = 1;
    bool is_open = false;
    bool is_spoiled = false;
    bool is_timed = false;
    bool has_graph = false;
    std::array<int, 3> unanswered{};  // by LaunchKind
    uint64_t last_launch = 0;
    uint64_t last_buffer = 0;
    int64_t time_ns = 0;
    SiteId site = KernelRows::kUnlisted;
    // What arrived before the op's record was known.
    std::map<NameId, KernelSum> early_sums;
    std::vector<size_t> early_events;
  };

  struct Launch {
    Correlation correlation = 0;
    LaunchKind kind = LaunchKind::kUnsure;
    bool is_answered = false;
    bool is_ignored = false;
    std::optional<Correlation> alias_of;
    SiteId site = KernelRows::kUnknownSite;
    uint32_t stretch = 0;
    uint64_t serial = 0;  // given when it returns
    uint64_t last_buffer = 0;
    int64_t launched_ns = 0;
    int64_t host_ns = 0;
    std::shared_ptr<Run> run;

    bool needs_record() const { return kind != LaunchKind::kUnsure && serial != 0; }
    bool is_missing() const { return needs_record() && !is_answered && !is_ignored; }
  };

  Run* find_run(RunId id) const;
  Launch& add(const ApiLaunch& launch);
  void forget_oldest_launch();
  Launch* find_launch(Correlation correlation);
  static void answer(Launch& launch);
  // To its op's row while that is open, or else to one of its own. Gives the site that launched it.
  SiteId add_to_row(const Work& work, NameId name, Launch* launch);

  Results results_;
  std::unordered_map<RunId, std::shared_ptr<Run>> runs_;
  std::deque<Launch> launches_;  // in order of correlation
  size_t last_found_ = 0;
  std::set<uint64_t> lent_buffers_;
  uint64_t last_buffer_ = 0;
  uint64_t launch_count_ = 0;
  uint64_t settled_ = 0;
  int64_t forgotten_unanswered_ = 0;
  uint32_t stretch_ = 0;
  bool has_foreign_clock_ = false;
};

}  // namespace opprof::activity
