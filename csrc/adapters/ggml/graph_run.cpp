#include "adapters/ggml/graph_run.h"

#include <functional>

namespace opprof::ggml {
namespace {

thread_local GraphRun* innermost = nullptr;

Nodes nodes_of(const Library& ggml, Graph* graph) {
  return {ggml.graph_nodes(graph), static_cast<size_t>(ggml.graph_n_nodes(graph))};
}

void place(const Library& ggml, const Tensor& tensor) {
  const Tensor& owner = tensor.view_src == nullptr ? tensor : *tensor.view_src;
  if (owner.buffer == nullptr || owner.data == nullptr) return;
  opprof_tensor placed{};
  placed.size = sizeof(placed);
  placed.name = &owner.name;
  placed.buffer_id = reinterpret_cast<uintptr_t>(owner.buffer);
  placed.buffer_name = ggml.buffer_name(owner.buffer);
  placed.buffer_bytes = static_cast<int64_t>(ggml.buffer_get_size(owner.buffer));
  placed.offset = static_cast<char*>(owner.data) - static_cast<char*>(ggml.buffer_get_base(owner.buffer));
  placed.bytes = static_cast<int64_t>(ggml.nbytes(&owner));
  opprof_place_tensor(&placed);
}

}  // namespace

std::array<opprof_count, 2> WorkAndWait::counts() const {
  static const opprof_counter work = opprof_define_counter("work_ns");
  static const opprof_counter wait = opprof_define_counter("wait_ns");
  return {{{work, work_ns}, {wait, wait_ns}}};
}

GraphRun::GraphRun(const Library& ggml, Graph* graph)
    : ggml_(ggml),
      nodes_(nodes_of(ggml, graph)),
      outer_(std::exchange(innermost, this)),
      call_(opprof_begin(OPPROF_MAY_RELAY)),
      place_(opprof_here()),
      began_ns_(opprof_now_ns()),
      batch_(batch_of(ggml, nodes_)),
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
  plan_ = Plan::of(ggml_, nodes_, batch_.phase);
  if ((opprof_wants() & OPPROF_WANTS_MEMORY) != 0) place_tensors();
}

void GraphRun::place_tensors() const {
  for (size_t index = 0; index < nodes_.count; ++index) {
    for (const Tensor* input : nodes_[index].src) {
      if (input != nullptr) place(ggml_, *input);
    }
    place(ggml_, nodes_[index]);
  }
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
  work.labels = with_label(with_label(0, "phase", batch_.phase), "block", block);
  work.place = place_;
  return work;
}

WorkAndWait& GraphRun::thread_totals(size_t number) {
  if (number >= threads_.size()) threads_.resize(number + 1);
  return threads_[number];
}

void GraphRun::finish(int status) {
  const int64_t wall_ns = opprof_now_ns() - began_ns_;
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
  const std::array<opprof_count, 4> counts{
      {{opprof_define_counter("wall_ns"), wall_ns},
       {opprof_define_counter("nodes"), static_cast<int64_t>(nodes_.count)},
       {opprof_define_counter("views"), static_cast<int64_t>(views)},
       {opprof_define_counter("tokens"), batch_.tokens}}};
  graph.counts = counts.data();
  graph.count_size = counts.size() - (batch_.tokens == 0 ? 1 : 0);
  call_.end(graph);
}

}  // namespace opprof::ggml
