#include "probes/team.h"

#include <algorithm>
#include <cfenv>
#include <future>
#include <thread>

#include "platform/system.h"

namespace opprof::probes {

void Team::run(const std::vector<int>& cpus, const Work& work) {
  Team team(cpus.size());
  std::vector<std::future<void>> ends;
  ends.reserve(cpus.size());
  // No member starts until all exist. Otherwise it could wait at a barrier for a thread that failed to start.
  std::promise<bool> roll_call;
  const std::shared_future<bool> is_complete = roll_call.get_future();
  try {
    for (size_t member = 0; member < cpus.size(); ++member) {
      ends.push_back(std::async(std::launch::async, [&, is_complete, member] {
        system::block_signals();
        std::fesetenv(FE_DFL_ENV);
        if (cpus.size() > 1) system::pin_thread(cpus[member]);
        if (is_complete.get()) work(team, member);
      }));
    }
  } catch (...) {
    roll_call.set_value(false);
    throw;
  }
  roll_call.set_value(true);
  for (const auto& end : ends) end.wait();
  for (auto& end : ends) end.get();
}

Sample Team::time(size_t member, double work, const std::function<void()>& part) {
  Member& own = members_[member];
  meet();
  const int64_t cpu_start_ns = system::thread_cpu_ns();
  own.start_ns = system::steady_ns();
  part();
  // Non-temporal stores are not done until they have left the core, which an atomic exchange waits for.
  own.has_run.exchange(true);
  own.end_ns = system::steady_ns();
  own.cpu_ns = system::thread_cpu_ns() - cpu_start_ns;
  meet();

  int64_t start_ns = own.start_ns;
  int64_t cpu_ns = 0;
  for (const Member& other : members_) {
    start_ns = std::min(start_ns, other.start_ns);
    own.team_end_ns = std::max(own.team_end_ns, other.end_ns);
    cpu_ns = std::max(cpu_ns, other.cpu_ns);
  }
  const int64_t wall_ns = std::max<int64_t>(1, own.team_end_ns - start_ns);
  // Some sandboxes count CPU time in ticks far longer than a sample.
  return {work, wall_ns, cpu_ns > 0 ? std::min(cpu_ns, wall_ns) : wall_ns};
}

void Team::meet() {
  const size_t meeting = meetings_;
  if (++arrived_ == members_.size()) {
    arrived_ = 0;
    ++meetings_;
    return;
  }
  // Spin, since sleeping would spread out the start times. Yield in the end, as a late member may need this
  // CPU.
  constexpr int64_t kSpinNs = 2'000'000;
  const int64_t since_ns = system::steady_ns();
  while (meetings_ == meeting) {
    if (system::steady_ns() - since_ns > kSpinNs) std::this_thread::yield();
  }
}

}  // namespace opprof::probes
