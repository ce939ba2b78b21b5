#include "adapters/ggml/team.h"

#include <algorithm>
#include <utility>

#include "adapters/ggml/notes.h"

namespace opprof::ggml {
namespace {

using Teams = std::array<Team, 64>;

// Never destroyed: ggml's threads may outlive main.
Teams& teams() {
  static auto& all = *new Teams;
  return all;
}

}  // namespace

struct Team::Member {
  Team* team;
  uint64_t generation;
  Lane* lane;
  ThreadTiming* timing;
  int64_t working_since_ns;
  bool has_met_barrier;  // since its task began
  bool has_missed_barrier;

  bool is_active() const {
    return team != nullptr && team->generation_.load(std::memory_order_relaxed) == generation;
  }
};

Team::Member& Team::member() {
  thread_local Member self{};
  return self;
}

bool Team::has_this_thread() { return member().is_active(); }

Team* Team::acquire(std::vector<Task>& tasks, DataCosts& costs) {
  for (Team& team : teams()) {
    if (team.is_taken_.exchange(true, std::memory_order_acquire)) continue;
    team.lanes_.resize(kMostThreads);
    team.tasks_ = &tasks;
    team.costs_ = &costs;
    team.first_node_.store(tasks.front().node, std::memory_order_release);
    return &team;
  }
  return nullptr;
}

void Team::release() {
  first_node_.store(nullptr, std::memory_order_relaxed);
  generation_.fetch_add(1, std::memory_order_relaxed);
  for (size_t thread = 0; thread < threads_; ++thread) lanes_[thread].next_task = 0;
  threads_ = 0;
  is_taken_.store(false, std::memory_order_release);
}

bool Team::join(Member& self, const ComputeParams& params, const Tensor* node) {
  if (params.ith < 0 || params.ith >= params.nth || params.nth > int{kMostThreads}) return false;
  for (Team& team : teams()) {
    if (team.first_node_.load(std::memory_order_acquire) != node) continue;
    Lane& lane = team.lanes_[params.ith];
    try {
      lane.timings.resize(std::max(lane.timings.size(), team.tasks_->size()));
    } catch (const std::bad_alloc&) {
      return false;
    }
    lane.next_task = 0;
    if (params.ith == 0) team.threads_ = params.nth;
    self = {&team, team.generation_.load(std::memory_order_relaxed), &lane, nullptr, 0, false, false};
    return true;
  }
  return false;
}

void Team::start_node(const ComputeParams* params, const Tensor* node, bool is_fused_with_next) {
  Member& self = member();
  if (!self.is_active() && !join(self, *params, node)) return;
  std::vector<Task>& tasks = *self.team->tasks_;
  const size_t at = self.lane->next_task;
  // Older builds also start views.
  if (at >= tasks.size() || tasks[at].node != node) return;
  if (params->ith == 0 && tasks[at].cost_depends_on_data) {
    tasks[at].cost = self.team->costs_->of(*node, tasks[at].cost);
  }
  self.lane->next_task += is_fused_with_next ? 2 : 1;
  const int64_t now_ns = opprof_now_ns();
  if (self.timing != nullptr) self.timing->work_ns += now_ns - self.working_since_ns;
  if (!std::exchange(self.has_met_barrier, false) && self.timing != nullptr) self.has_missed_barrier = true;
  self.working_since_ns = now_ns;
  self.timing = &self.lane->timings[at];
  *self.timing = {self.working_since_ns, 0, is_fused_with_next};
}

void Team::barrier(Barrier real, void* pool) {
  Member& self = member();
  const bool is_active = self.is_active();
  if (is_active) self.timing->work_ns += opprof_now_ns() - self.working_since_ns;
  real(pool);
  if (!is_active) return;
  self.working_since_ns = opprof_now_ns();
  self.has_met_barrier = true;
}

bool Team::saw_every_task() const {
  const auto is_done = [&](const Lane& lane) { return lane.next_task == tasks_->size(); };
  return member().is_active() && std::all_of(lanes_.data(), lanes_.data() + threads_, is_done);
}

// A barrier follows every node. Clang inlines those, but still calls the ones inside some kernels.
bool Team::saw_every_barrier() {
  static std::atomic<bool> are_inlined{false};
  if (member().has_missed_barrier || !member().has_met_barrier) are_inlined = true;
  if (!are_inlined) return true;
  note("This ggml has its barriers inlined, as Clang builds it, so threads' work is not told from waiting.");
  return false;
}

int64_t Team::start_ns(size_t task) const {
  if (task == tasks_->size()) return member().working_since_ns;
  int64_t earliest_ns = timing(0, task).start_ns;
  for (size_t thread = 1; thread < threads_; ++thread) {
    earliest_ns = std::min(earliest_ns, timing(thread, task).start_ns);
  }
  return earliest_ns;
}

}  // namespace opprof::ggml
