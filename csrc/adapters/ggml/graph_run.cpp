#include "adapters/ggml/graph_run.h"

#include <functional>

#include "adapters/ggml/bench.h"
#include "adapters/ggml/buffers.h"
#include "adapters/ggml/pipeline.h"

namespace opprof::ggml {
namespace {

thread_local GraphRun* innermost = nullptr;

Nodes nodes_of(const Library& ggml, Graph* graph) {
  return {ggml.graph_nodes(graph), static_cast<size_t>(ggml.graph_n_nodes(graph))};
}

}  // namespace

std::array<opprof_count, 2> WorkAndWait::counts() const {
  static const opprof_counter work = opprof_define_counter("work_ns");
  static const opprof_counter wait = opprof_define_counter("wait_ns");
  return {{{work, work_ns}, {wait, wait_ns}}};
}

std::vector<opprof_count> time_counts(int64_t wall_ns, int64_t now_ns) {
  std::vector<opprof_count> counts{{opprof_define_counter("wall_ns"), wall_ns}};
  if (Bench* bench = Bench::of_program(); bench != nullptr && bench->has_test())
    counts.push_back({opprof_define_counter("bench_ns"), bench->lap_ns(now_ns)});
  return counts;
}

GraphRun::GraphRun(const Library& ggml, Graph* graph, Scheduler* scheduler)
    : ggml_(ggml),
      nodes_(nodes_of(ggml, graph)),
      scheduler_(scheduler),
      outer_(std::exchange(innermost, this)),
      call_(opprof_begin(OPPROF_MAY_RELAY)),
      place_(opprof_here()),
      began_ns_(opprof_now_ns()),
      carried_ns_(take_time_in_flight(scheduler, began_ns_)),
      configuration_(is_recorded() ? Configuration::of(ggml, graph, nodes_) : Configuration{}),
      data_costs_(ggml) {}

GraphRun::~GraphRun() { innermost = outer_; }

GraphRun* GraphRun::current() { return innermost; }

std::optional<size_t> GraphRun::index_of(Graph* part) const {
  const Nodes inner = nodes_of(ggml_, part);
  const std::less<> is_before;
  if (is_before(inner.first, nodes_.first) ||
      is_before(nodes_.first + nodes_.count, inner.first + inner.count)) {
    return std::nullopt;
  }
  return inner.first - nodes_.first;
}

void GraphRun::prepare() {
  if (is_prepared()) return;
  const OpenCall profiler_time(opprof_begin(OPPROF_ASIDE));
  plan_ = Plan::of(ggml_, nodes_, configuration_);
  if ((opprof_wants() & OPPROF_WANTS_MEMORY) != 0) place_tensors(ggml_, nodes_);
}

Cost GraphRun::cost_now(size_t index, const Row& row) {
  return plan_->cost_depends_on_data(index) ? data_costs_.of(nodes_[index], row.cost) : row.cost;
}

opprof_work GraphRun::work(const Row& row, const Cost& cost) const {
  opprof_work work = row.work(cost);
  work.place = place_;
  return work;
}

opprof_work GraphRun::work_named(const char* name, const char* block) const {
  opprof_work work = opprof_work_of(opprof_define_library_op("ggml", name, nullptr));
  work.labels = with_label(configuration_.labels, "block", block);
  work.place = place_;
  return work;
}

WorkAndWait& GraphRun::thread_totals(size_t number) {
  if (number >= threads_.size()) threads_.resize(number + 1);
  return threads_[number];
}

void GraphRun::finish(int status) {
  const int64_t ended_ns = opprof_now_ns();
  const bool has_nodes = opprof_has_children(call_.get()) != 0;
  prepare();
  opprof_work graph = work_named("ggml_graph", has_nodes ? "between nodes" : nullptr);
  graph.failed = status != kSuccess ? 1 : 0;

  for (size_t number = 0; number < threads_.size(); ++number) {
    const auto counts = threads_[number].counts();
    opprof_work share = graph;
    share.labels = with_label(share.labels, "graph_thread", std::to_string(number).c_str());
    share.counts = counts.data();
    share.count_size = counts.size();
    opprof_add_counts(&share);
  }

  const size_t views = nodes_.count - plan_->computed_count();
  std::vector<opprof_count> counts = time_counts(carried_ns_ + ended_ns - began_ns_, ended_ns);
  counts.push_back({opprof_define_counter("nodes"), static_cast<int64_t>(nodes_.count)});
  counts.push_back({opprof_define_counter("views"), static_cast<int64_t>(views)});
  // An aborted graph gave no tokens.
  if (configuration_.tokens > 0)
    counts.push_back({opprof_define_counter("tokens"), status == kSuccess ? configuration_.tokens : 0});
  graph.counts = counts.data();
  graph.count_size = counts.size();
  call_.end(graph);
  if (is_in_flight_) leave_in_flight(scheduler_, work_named("ggml_wait", nullptr), ended_ns);
}

}  // namespace opprof::ggml
