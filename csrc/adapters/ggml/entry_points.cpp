#include "adapters/ggml/entry_points.h"

#include <mutex>

#include "adapters/ggml/bench.h"
#include "adapters/ggml/callback.h"
#include "adapters/ggml/method.h"
#include "adapters/ggml/model_files.h"
#include "adapters/ggml/pipeline.h"
#include "adapters/ggml/split.h"
#include "adapters/ggml/sudden_death.h"
#include "adapters/ggml/team.h"

namespace opprof::ggml {
namespace {

void start_once() {
  static std::once_flag once;
  std::call_once(once, [] {
    opprof_init();
    prepare_for_sudden_death();
  });
}

// Null if this call is only to be passed on.
template <class Function>
const Library* library_to_profile(Function* real) {
  start_once();
  // A custom op may compute a graph of its own, which is part of its time.
  if (opprof_is_recording() == 0 || Executor::is_computing() || Team::has_this_thread() ||
      NodeCallback::is_set()) {
    return nullptr;
  }
  return Library::of(reinterpret_cast<void*>(real));
}

int compute_scheduled(ComputeScheduled real, Scheduler* scheduler, Graph* graph, Callback program_callback) {
  const Library* ggml = library_to_profile(real);
  if (ggml == nullptr || (GraphRun::current() != nullptr && GraphRun::current()->index_of(graph))) {
    return real(scheduler, graph);
  }
  GraphRun run(*ggml, graph, scheduler);
  if (!run.is_recorded()) return real(scheduler, graph);
  std::optional<NodeCallback> callback;
  if (current_method() == Method::kCallback) callback.emplace(run, scheduler, program_callback);
  const int status = real(scheduler, graph);
  const bool was_unseen = status == kSuccess && !run.is_prepared() && run.nodes().count > 0;
  if (was_unseen && opprof_is_recording() != 0) fall_back_to(Method::kCallback);
  run.finish(status);
  return status;
}

int compute(const Library& ggml, const Executor& executor, Graph* graph) {
  if (GraphRun* whole = GraphRun::current()) {
    if (const std::optional<size_t> first = whole->index_of(graph)) {
      return whole->is_recorded() ? run_split(*whole, executor, graph, *first) : executor.compute(graph);
    }
  }
  GraphRun run(ggml, graph);
  if (!run.is_recorded()) return executor.compute(graph);
  const int status = run_split(run, executor, graph, 0);
  run.finish(status);
  return status;
}

int compute_on_backend(ComputeOnBackend real, Backend* backend, Graph* graph) {
  const Library* ggml = library_to_profile(real);
  return ggml == nullptr ? real(backend, graph) : compute(*ggml, {real, backend}, graph);
}

int compute_with_plan(ComputeWithPlan real, Graph* graph, void* plan) {
  const Library* ggml = library_to_profile(real);
  return ggml == nullptr ? real(graph, plan) : compute(*ggml, {real, plan}, graph);
}

void follow_bench(BenchEvent event, int threads) {
  Bench* const bench = Bench::of_program();
  if (bench == nullptr) return;
  start_once();
  bench->follow(event, threads);
}

}  // namespace

extern "C" OPPROF_EXPORT const EntryPoints opprof_ggml_entry_points{
    compute_scheduled, compute_on_backend, compute_with_plan, Team::start_node,
    Team::barrier,     wait_for_scheduler, note_gguf_header,  note_buffer_usage,
    note_cpu_threads,  follow_bench,       save_before_death};

}  // namespace opprof::ggml
