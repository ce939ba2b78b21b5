#include "adapters/ggml/split.h"

#include <algorithm>

#include "adapters/ggml/about_run.h"
#include "adapters/ggml/method.h"
#include "adapters/ggml/node_counts.h"
#include "adapters/ggml/notes.h"
#include "adapters/ggml/rerun_safety.h"
#include "adapters/ggml/team.h"
#include "base/finally.h"

namespace opprof::ggml {
namespace {

thread_local int computing_depth = 0;

// A backend that spreads tensors over devices, as Meta does, joins their parts only between the nodes of one
// call. Given one node at a time it computes wrong results, so only those listed here are.
bool can_run_nodes_apart(std::string_view backend) {
  const std::string_view kind = backend.substr(0, backend.find_last_not_of("0123456789") + 1);
  constexpr std::array kKinds{"CUDA", "ROCm", "MUSA", "Vulkan", "SYCL", "MTL", "Metal", "CANN", "OpenCL"};
  return std::count(kKinds.begin(), kKinds.end(), kind) > 0;
}

using HeldTeam = std::unique_ptr<Team, void (*)(Team*)>;

class Split {
 public:
  Split(GraphRun& run, const Executor& executor, Graph* graph, size_t first)
      : run_(run),
        ggml_(run.ggml()),
        plan_(run.plan()),
        executor_(executor),
        backend_(executor.name(ggml_)),
        graph_(graph),
        first_(first),
        end_(first + ggml_.graph_n_nodes(graph)) {}

  int run() {
    const unsigned wants = opprof_wants();
    if (!is_on_host(backend_)) {
      if (is_timed_by_node(backend_)) return for_each_step(&Split::step_on_device);
      return run_.is_pipelined() && (wants & OPPROF_WANTS_SYNC) == 0 ? launch_on_device() : whole_on_device();
    }
    has_hooks_ = std::string_view(backend_) == "CPU" && current_method() == Method::kHooks;
    return has_hooks_ && (wants & OPPROF_WANTS_EXTRA_RUNS) == 0 ? whole_with_hooks()
                                                                : for_each_step(&Split::step_on_host);
  }

 private:
  Step step_at(size_t index, size_t count) const {
    return {&run_.nodes()[index], &run_.nodes()[index + count - 1]};
  }

  // Null if this backend cannot be hooked.
  HeldTeam team_for(size_t begin, size_t end, bool reads_data) {
    tasks_.clear();
    for (size_t index = begin; has_hooks_ && index < end; ++index) {
      if (!plan_.is_computed(index)) continue;
      const bool depends = reads_data && plan_.cost_depends_on_data(index);
      tasks_.push_back(
          {&run_.nodes()[index], depends ? run_.row(index, false, backend_).cost : Cost{}, depends});
    }
    return {tasks_.empty() ? nullptr : Team::acquire(tasks_, run_.data_costs()),
            [](Team* team) { team->release(); }};
  }

  WorkAndWait share_out(const Team& team, size_t task, int64_t elapsed_ns) {
    WorkAndWait all;
    for (size_t thread = 0; thread < team.threads(); ++thread) {
      const int64_t work_ns = std::min(team.timing(thread, task).work_ns, elapsed_ns);
      for (WorkAndWait* sum : {&all, &run_.thread_totals(thread)}) {
        sum->work_ns += work_ns;
        sum->wait_ns += elapsed_ns - work_ns;
      }
    }
    return all;
  }

  int whole_with_hooks() {
    const HeldTeam team = team_for(first_, end_, true);
    if (!team) return tasks_.empty() ? executor_.compute(graph_) : for_each_step(&Split::step_on_host);
    const int status = executor_.compute(graph_);
    const int64_t ended_ns = opprof_now_ns();
    if (status != kSuccess) return status;
    if (team->saw_every_task()) {
      record_nodes(*team, Team::saw_every_barrier() ? team->start_ns(tasks_.size()) : ended_ns);
    } else {
      fall_back_to(Method::kNodes);
    }
    return status;
  }

  void record_nodes(const Team& team, int64_t ended_ns) {
    const bool knows_waits = Team::saw_every_barrier();
    int64_t start_ns = team.start_ns(0);
    for (size_t index = first_, task = 0; index < end_; ++index) {
      if (!plan_.is_computed(index)) continue;
      const bool is_fused = team.timing(0, task).is_fused_with_next;
      const size_t next_task = task + (is_fused ? 2 : 1);
      const int64_t end_ns = next_task < tasks_.size() ? team.start_ns(next_task) : ended_ns;
      const Row& row = run_.row(index, is_fused, backend_);
      opprof_work work = run_.work(row, tasks_[task].cost_depends_on_data ? tasks_[task].cost : row.cost);
      NodeCounts counts;
      if (knows_waits) counts.add_work_and_wait(share_out(team, task, end_ns - start_ns));
      counts.add_threads(team.threads());
      counts.add_sources(ggml_, step_at(index, is_fused ? 2 : 1), row);
      counts.attach_to(work);
      opprof_add_time(&work, 0, start_ns, end_ns - start_ns);
      index += is_fused ? 1 : 0;
      task = next_task;
      start_ns = end_ns;
    }
  }

  int launch_on_device() {
    note(
        "The devices ran as a pipeline, which waiting for each would undo, so they have no rows. ggml_wait "
        "is the program's wait for them. The flag sync times them, one at a time.");
    run_.note_launch();
    return executor_.compute(graph_);
  }

  int whole_on_device() {
    note(std::string("What ran on ") + backend_ + " is timed as a whole, in the row ggml_split." +
         (can_run_nodes_apart(backend_)
              ? " The flag sync times it by node, but undoes the backend's fusions, "
                "which can change its rounding."
              : ""));
    opprof_work work = run_.work_named("ggml_split", nullptr);
    work.labels = with_label(work.labels, "backend", backend_);
    return on_device(graph_, work);
  }

  // The host's wait is the device's time, and must not count twice.
  int on_device(Graph* graph, const opprof_work& work) {
    int status = kSuccess;
    int64_t elapsed_ns = 0;
    {
      const OpenCall profiler_time(opprof_begin(OPPROF_ASIDE));
      executor_.wait(ggml_);
      const int64_t start_ns = opprof_now_ns();
      status = executor_.compute(graph);
      executor_.wait(ggml_);
      elapsed_ns = opprof_now_ns() - start_ns;
    }
    if (status == kSuccess)
      opprof_add_time(&work, opprof_define_device(backend_), OPPROF_UNKNOWN, elapsed_ns);
    return status;
  }

  // A pair that may be fused stays together, so that the backend computes it as it would have.
  int for_each_step(int (Split::*run_step)(Graph*, size_t index, size_t count)) {
    for (size_t index = first_; index < end_; ++index) {
      if (!plan_.is_computed(index)) continue;
      const size_t count = plan_.may_fuse_with_next(index) && index + 1 < end_ ? 2 : 1;
      const auto begin = static_cast<int>(index - first_);
      GraphView step = ggml_.graph_view(graph_, begin, begin + static_cast<int>(count));
      if (const int status = (this->*run_step)(step.get(), index, count); status != kSuccess) return status;
      index += count - 1;
    }
    return kSuccess;
  }

  int step_on_device(Graph* step, size_t index, size_t count) {
    const Row& row = run_.row(index, count == 2, backend_);
    return on_device(step, run_.work(row, run_.cost_now(index, row)));
  }

  int step_on_host(Graph* step, size_t index, size_t count) {
    const Row& row = run_.row(index, count == 2, backend_);
    opprof_work work = run_.work(row, run_.cost_now(index, row));
    std::pair<const Executor*, Graph*> again{&executor_, step};
    opprof_repeater repeater{};
    if ((opprof_wants() & OPPROF_WANTS_EXTRA_RUNS) != 0) {
      work.once = reason_to_run_once(ggml_, step_at(index, count));
      repeater.size = sizeof(repeater);
      repeater.can_follow_own_call = 1;
      repeater.variety = (uint64_t{work.labels} << 32U) + work.op;
      repeater.data = &again;
      repeater.run = [](void* data) {
        const auto [executor, graph] = *static_cast<decltype(again)*>(data);
        return executor->compute(graph) == kSuccess ? 1 : 0;
      };
    }
    const opprof_repeater* const repeats = work.once == OPPROF_ONCE_DEFAULT ? &repeater : nullptr;

    OpenCall call(opprof_open_call(0, 0, nullptr));
    opprof_repeat_before(call.get(), repeats);
    HeldTeam team = team_for(index, index + count, false);
    opprof_start_call(call.get());
    const int status = executor_.compute(step);
    opprof_stop_call(call.get());
    if (status != kSuccess) return status;

    NodeCounts counts;
    if (team && team->saw_every_task()) {
      if (Team::saw_every_barrier()) counts.add_work_and_wait(share_out_all(*team));
      counts.add_threads(team->threads());
    }
    // Extra runs find their inputs in the caches.
    if (repeater.run == nullptr) counts.add_sources(ggml_, step_at(index, count), row);
    counts.attach_to(work);
    team.reset();
    opprof_repeat_after(call.get(), repeats);
    call.end(work);
    return status;
  }

  WorkAndWait share_out_all(const Team& team) {
    WorkAndWait all;
    for (size_t task = 0, next = 0; task < tasks_.size(); task = next) {
      next = task + (team.timing(0, task).is_fused_with_next ? 2 : 1);
      const WorkAndWait one = share_out(team, task, team.start_ns(next) - team.start_ns(task));
      all = {all.work_ns + one.work_ns, all.wait_ns + one.wait_ns};
    }
    return all;
  }

  GraphRun& run_;
  const Library& ggml_;
  Plan& plan_;
  const Executor& executor_;
  const char* backend_;
  Graph* graph_;
  size_t first_;
  size_t end_;
  bool has_hooks_ = false;
  std::vector<Task> tasks_;
};

}  // namespace

int Executor::compute(Graph* graph) const {
  // Backends written in C++ may throw.
  ++computing_depth;
  const Finally leaves([] { --computing_depth; });
  return backend_ == nullptr ? with_plan_(graph, plan_) : on_backend_(backend_, graph);
}

bool Executor::is_computing() { return computing_depth > 0; }

bool is_timed_by_node(std::string_view backend) {
  if ((opprof_wants() & OPPROF_WANTS_SYNC) == 0) return false;
  if (can_run_nodes_apart(backend)) return true;
  note("The flag sync does not time " + std::string(backend) +
       " by node, as giving it one node at a time could change its results.");
  return false;
}

int run_split(GraphRun& run, const Executor& executor, Graph* split, size_t first) {
  run.prepare();
  describe_backend(run.ggml(), executor.backend());
  return Split(run, executor, split, first).run();
}

}  // namespace opprof::ggml
