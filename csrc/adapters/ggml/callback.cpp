#include "adapters/ggml/callback.h"

#include "adapters/ggml/about_run.h"
#include "adapters/ggml/notes.h"
#include "adapters/ggml/split.h"

namespace opprof::ggml {
namespace {

thread_local int callbacks_set = 0;

}  // namespace

NodeCallback::NodeCallback(GraphRun& run, Scheduler* scheduler, Callback program_callback)
    : run_(run), scheduler_(scheduler), program_callback_(program_callback) {
  const EvalCallback ours = [](Tensor* node, bool is_asking, void* data) {
    auto& self = *static_cast<NodeCallback*>(data);
    return is_asking ? self.wants(node) : self.has_run(node);
  };
  run_.ggml().sched_set_eval_callback(scheduler_, ours, this);
  ++callbacks_set;
}

NodeCallback::~NodeCallback() {
  --callbacks_set;
  run_.ggml().sched_set_eval_callback(scheduler_, program_callback_.function, program_callback_.data);
}

bool NodeCallback::is_set() { return callbacks_set > 0; }

bool NodeCallback::wants(Tensor* node) {
  run_.prepare();
  program_wants_node_ =
      program_callback_.function != nullptr && program_callback_.function(node, true, program_callback_.data);
  const size_t last_index = index_;
  const Nodes nodes = run_.nodes();
  while (index_ < nodes.count && &nodes[index_] != node) ++index_;
  const bool is_fused = std::exchange(ends_a_pair_, false) && index_ == last_index + 1;
  if (index_ == nodes.count || !run_.plan().is_computed(index_)) return program_wants_node_;

  const Library& ggml = run_.ggml();
  Backend* const backend = ggml.sched_get_tensor_backend(scheduler_, node);
  backend_ = backend == nullptr ? "CPU" : ggml.backend_name(backend);
  describe_backend(ggml, backend);
  if (!is_on_host(backend_) && !is_timed_by_node(backend_)) {
    const bool has_sync = (opprof_wants() & OPPROF_WANTS_SYNC) != 0;
    note(std::string("What ran on ") + backend_ + " has no rows." +
         (has_sync ? "" : " The flag sync times it by node."));
    return program_wants_node_;
  }
  ends_a_pair_ = !program_wants_node_ && run_.plan().may_fuse_with_next(index_) &&
                 ggml.sched_get_tensor_backend(scheduler_, &nodes[index_ + 1]) == backend;
  if (ends_a_pair_) return false;

  const size_t first = is_fused ? index_ - 1 : index_;
  const Row& row = run_.row(first, is_fused, backend_);
  work_ = run_.work(row, run_.cost_now(first, row));
  if (!is_on_host(backend_)) profiler_time_.emplace(opprof_begin(OPPROF_ASIDE));
  start_ns_ = opprof_now_ns();
  return true;
}

bool NodeCallback::has_run(Tensor* node) {
  const int64_t end_ns = opprof_now_ns();
  if (profiler_time_) {
    profiler_time_.reset();
    opprof_add_time(&work_.value(), opprof_define_device(backend_), start_ns_, end_ns - start_ns_);
  } else if (work_) {
    opprof_add_time(&*work_, 0, start_ns_, end_ns - start_ns_);
  }
  work_.reset();
  // False would end the graph here, and only the program may ask for that.
  return !program_wants_node_ || program_callback_.function(node, false, program_callback_.data);
}

}  // namespace opprof::ggml
