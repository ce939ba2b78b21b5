#include "adapters/ggml/pipeline.h"

#include <map>

#include "adapters/ggml/graph_run.h"

namespace opprof::ggml {
namespace {

struct InFlight {
  opprof_work wait;
  int64_t since_ns;
};

// A draft model's scheduler may run beside the main one.
thread_local std::map<Scheduler*, InFlight> in_flight;

std::optional<InFlight> take_in_flight(Scheduler* scheduler) {
  const auto entry = in_flight.extract(scheduler);
  if (entry.empty() || entry.mapped().wait.place.epoch != opprof_epoch()) return std::nullopt;
  return entry.mapped();
}

}  // namespace

void leave_in_flight(Scheduler* scheduler, const opprof_work& wait, int64_t since_ns) {
  in_flight[scheduler] = {wait, since_ns};
}

int64_t take_time_in_flight(Scheduler* scheduler, int64_t now_ns) {
  const std::optional<InFlight> graph = take_in_flight(scheduler);
  return graph ? now_ns - graph->since_ns : 0;
}

void wait_for_scheduler(Synchronize real, Scheduler* scheduler) {
  if (GraphRun* run = GraphRun::current()) run->note_wait(scheduler);
  std::optional<InFlight> graph = take_in_flight(scheduler);
  OpenCall call(graph ? opprof_begin(0) : nullptr);
  real(scheduler);
  if (!graph) return;
  const int64_t now_ns = opprof_now_ns();
  const std::vector<opprof_count> counts = time_counts(now_ns - graph->since_ns, now_ns);
  graph->wait.counts = counts.data();
  graph->wait.count_size = counts.size();
  call.end(graph->wait);
}

}  // namespace opprof::ggml
