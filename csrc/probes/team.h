#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "probes/sample.h"

namespace opprof::probes {

// Threads that run one function in step. They are the probe's own and end with the function, so the
// program's threads keep their affinity, signals and floating-point state.
class Team {
 public:
  using Work = std::function<void(Team& team, size_t member)>;

  // One thread on each of `cpus`. A team of one is left to the scheduler, which finds it an idle CPU.
  // Throws what a member threw, or std::system_error if a thread cannot be had. Only a team of one may throw
  // between two calls of `time`.
  static void run(const std::vector<int>& cpus, const Work& work);

  // Every member calls this, and all get the same times: from the first one's start to the last one's end.
  Sample time(size_t member, double work, const std::function<void()>& part);

  // When the last timed part ended. All members see the same, and so decide alike.
  int64_t last_end_ns(size_t member) const { return members_[member].team_end_ns; }

 private:
  struct alignas(128) Member {
    int64_t start_ns = 0;
    int64_t end_ns = 0;
    int64_t cpu_ns = 0;
    int64_t team_end_ns = 0;
    std::atomic<bool> has_run{false};
  };

  explicit Team(size_t size) : members_(size) {}
  void meet();

  std::vector<Member> members_;
  std::atomic<size_t> arrived_{0};
  std::atomic<size_t> meetings_{0};
};

}  // namespace opprof::probes
