// Training steps and the wait for data, from the ranges that PyTorch's optimisers and loaders open.
// It also has the entry to all the parts that follow a model.
#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>

#include "model_calls.h"
#include "tensor_memory.h"

namespace opprof::pytorch {
namespace {

// A step runs from the end of the one before to the end of its optimiser's `step`.
struct OpenStep {
  uint32_t epoch = 0;
  int64_t began_ns = 0;
  int64_t data_ns = 0;
  std::optional<uint64_t> first_node;  // unknown for the first step
};

thread_local OpenStep open_step;
thread_local int optimizer_depth = 0;
thread_local int loader_depth = 0;
thread_local bool runs_model = false;  // a layer inside a loader is only a transform
at::CallbackHandle steps_callback = at::INVALID_CALLBACK_HANDLE;

struct LoopRange final : at::ObserverContext {
  bool is_batch = false;
  bool has_workers = false;
  opprof_place place{};
  int64_t began_ns = 0;
};

std::unique_ptr<at::ObserverContext> on_loop_range_begin(const at::RecordFunction& function) {
  const std::string_view name = function.name();
  const bool is_batch = name.starts_with("enumerate(DataLoader)#");
  if (opprof_is_recording() == 0 || !(is_batch || name.starts_with("Optimizer."))) return nullptr;
  if (name.starts_with("Optimizer.step#")) {
    auto range = std::make_unique<LoopRange>();
    range->place.epoch = opprof_epoch();
    ++optimizer_depth;
    runs_model = true;
    return range;
  }
  note_step_may_begin();
  if (!is_batch) return nullptr;
  auto range = std::make_unique<LoopRange>();
  range->is_batch = true;
  ++loader_depth;
  range->has_workers = name.find("MultiProcessing") != std::string_view::npos;
  range->place = opprof_here();
  range->began_ns = opprof_program_ns();
  return range;
}

void on_loop_range_end(const at::RecordFunction& /*function*/, at::ObserverContext* context) {
  const auto* const range = static_cast<LoopRange*>(context);
  if (range == nullptr) return;
  --(range->is_batch ? loader_depth : optimizer_depth);
  if (range->place.epoch != opprof_epoch()) return;
  const int64_t now_ns = opprof_program_ns();
  if (open_step.epoch != range->place.epoch) open_step = {range->place.epoch, 0, 0, std::nullopt};
  if (range->is_batch) {
    open_step.first_node.reset();
    open_step.data_ns += now_ns - range->began_ns;
    // No loop waits for a thread that only fetches batches ahead.
    if (!runs_model && opprof_is_starter_thread() == 0) return;
    return opprof_add_batch(range->place.stack, range->has_workers ? 1 : 0, range->began_ns, now_ns);
  }
  const uint64_t next_node = at::sequence_number::peek();
  // With no new graph, this is another optimiser of the same step.
  opprof_add_step(now_ns - open_step.began_ns, open_step.data_ns, open_step.first_node == next_node ? 1 : 0);
  open_step = {range->place.epoch, now_ns, 0, next_node};
}

void attach_models(const ModelHost* python) {
  model_host = python;
  if (steps_callback != at::INVALID_CALLBACK_HANDLE) return;
  steps_callback = at::addGlobalCallback(at::RecordFunctionCallback(on_loop_range_begin, on_loop_range_end)
                                             .scopes({at::RecordScope::USER_SCOPE}));
}

void detach_models() {
  if (steps_callback != at::INVALID_CALLBACK_HANDLE)
    at::removeCallback(std::exchange(steps_callback, at::INVALID_CALLBACK_HANDLE));
  unwatch_tensor_memory();
}

void follow_model_flags(bool wants_memory, bool wants_trials) {
  tries_fixes = wants_trials;
  if (wants_memory) watch_tensor_memory(*model_host.load());
}

constexpr ModelModule kModelModule{attach_models, detach_models, follow_model_flags};

}  // namespace

bool is_in_optimizer_step() { return optimizer_depth > 0; }

void note_model_entered() { runs_model = runs_model || loader_depth == 0; }

void note_graph_replay() { open_step.first_node.reset(); }

void note_step_may_begin() {
  if (const uint32_t epoch = opprof_epoch(); open_step.epoch != epoch)
    open_step = {epoch, opprof_program_ns(), 0, std::nullopt};
}

}  // namespace opprof::pytorch

extern "C" OPPROF_EXPORT const opprof::pytorch::ModelModule* opprof_torch_model_module() {
  return &opprof::pytorch::kModelModule;
}
