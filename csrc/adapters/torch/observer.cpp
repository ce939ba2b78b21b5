#include "observer.h"

#include <ATen/Parallel.h>
#include <c10/core/GradMode.h>

#include "gpu.h"

namespace opprof::pytorch {
namespace {

// Autograd calls the hook that packs a saved tensor with gradients off. A kernel's own calls are made below
// autograd.
bool is_in_pack_hook() {
  return !c10::GradMode::is_enabled() &&
         !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutogradFunctionality);
}

bool does_work(const OpSpec& spec) {
  return spec.role != Role::kFunction && spec.work != OPPROF_ATEN_NO_WORK;
}

std::optional<c10::Device> gpu_of_function(GpuUse use) {
  if (use == GpuUse::kNone || (use == GpuUse::kLaunches && !uses_gpu)) return std::nullopt;
  return use != GpuUse::kAwaitsCollective || uses_gpu_collectives ? likely_gpu() : std::nullopt;
}

}  // namespace

void Observer::begin(const at::RecordFunction& function) {
  if (depth_ > 0 && calls_[depth_ - 1]->children != Children::kRecorded && is_hidden(function)) return;
  // What an op's worker threads call is part of its time.
  if ((depth_ == 0 && at::in_parallel_region()) || !look_around()) return;
  const OpSpec& spec = specs_.of(function);
  if (function.scope() == at::RecordScope::BACKWARD_FUNCTION) return begin_node(function, spec);
  if (spec.role == Role::kOperator || spec.role == Role::kCollective) return begin_operator(function, spec);
  if (spec.role == Role::kBookkeeping) return;
  OpenCall& call = next_call(&function, spec);
  if (!open_function(call, spec.role == Role::kEvaluation)) return;
  note_forward_context(function, call);
  start(call);
}

// For a call inside an op that owns its work. A hook's views, which checkpointing makes, are too small to
// matter.
bool Observer::is_hidden(const at::RecordFunction& function) {
  OpenCall& owner = *calls_[depth_ - 1];
  if (owner.children == Children::kOnlyWork && specs_.of(function).work != OPPROF_ATEN_NO_WORK) return false;
  if (owner.vetting != 0) {
    const OpSpec& inner = specs_.of(function);
    if (inner.handle && has_python_kernel(*inner.handle, owner.operands.gpu().has_value())) owner.vetting = 0;
  }
  if (owner.children == Children::kOnlyHooks && is_in_pack_hook() && does_work(specs_.of(function))) {
    if (!owner.operands.gpu()) return false;
    // The events around the op hold the hook's work too.
    owner.gpu.has_own_time = false;
  }
  if (function.scope() == at::RecordScope::FUNCTION) note_forward_context(function, owner);
  return true;
}

void Observer::begin(const void* token, const char* name) {
  if (!look_around()) return;
  OpenCall& call = next_call(token, specs_.named(name));
  if (call.spec->gpu_use == GpuUse::kReplays) note_graph_replay();
  if (!open_function(call, std::string_view(name) == kWaitInBackward)) return;
  start(call);
}

std::shared_ptr<Range> Observer::open_range(const char* name) {
  const Layers layers = host_.running_layers();
  auto range = std::make_shared<Range>(name, layers.count);
  const Path* const outer = paths_.position(layers).path;
  paths_.open(range);
  // With no room for another path, the range counts as the scope around it, which is timed already.
  if (const Path* const path = paths_.position(layers).path; path != outer)
    range->span = opprof_open_span(path->subscope);
  return range;
}

OpenCall& Observer::next_call(const void* token, const OpSpec& spec) {
  if (depth_ == calls_.size()) calls_.push_back(std::make_unique<OpenCall>());
  OpenCall& call = *calls_[depth_];
  call.token = token;
  call.spec = &spec;
  call.exceptions = std::uncaught_exceptions();
  call.children = Children::kHidden;
  call.key = 0;
  return call;
}

// Autograd's work around a node, such as summing a broadcast gradient, and the node itself are one row.
void Observer::begin_node(const at::RecordFunction& function, const OpSpec& spec) {
  OpenCall* const around = depth_ > 0 ? calls_[depth_ - 1].get() : nullptr;
  if (around != nullptr && around->spec->role == Role::kEvaluation) {
    inherit(*around, function);
    if (spec.role != Role::kCompiled || !uses_gpu) {
      around->spec = &spec;
      return;
    }
  }
  OpenCall& call = next_call(&function, spec);
  if (!open_function(call, true)) return;
  inherit(call, function);
  start(call);
}

bool Observer::open_function(OpenCall& call, bool is_node) {
  locate(call);
  call.operands.clear();
  const std::optional<c10::Device> gpu = gpu_of_function(call.spec->gpu_use);
  unsigned timing = gpu || call.spec->role == Role::kOpaque ? 0 : OPPROF_MAY_RELAY;
  if (gpu && call.spec->gpu_use == GpuUse::kSynchronizes) timing = OPPROF_ONLY_WAITS;
  if (!open(call, timing, gpu)) return false;
  if (!is_node) return true;
  call.phase = Phase::kBackward;
  call.outer_node = std::exchange(node_, &call);
  return true;
}

bool Observer::open(OpenCall& call, unsigned timing, const std::optional<c10::Device>& gpu) {
  call.once = OPPROF_ONCE_DEFAULT;
  call.gpu = {};
  call.depends_on_values = call.spec->depends_on_values;
  const GpuQueue queue = gpu ? current_queue(*gpu) : GpuQueue{};
  if (gpu) uses_gpu.store(true, std::memory_order_relaxed);
  call.gpu.has_own_time = !gpu || queue.device != 0;
  call.handle = opprof_open_call(timing, queue.device, queue.stream);
  if (call.handle == nullptr) return false;
  ++depth_;
  if ((timing & OPPROF_MAY_RELAY) != 0) call.children = Children::kRecorded;
  return true;
}

void Observer::start(OpenCall& call) {
  call.gil_switches = gil_switches();
  opprof_start_call(call.handle);
}

void Observer::end(const void* token, c10::ArrayRef<c10::IValue> results, bool failed) {
  size_t at = depth_;
  while (at > 0 && calls_[at - 1]->token != token) --at;
  if (at == 0) return;
  OpenCall& call = *calls_[at - 1];
  if (call.is_repeat) {
    opprof_stop_repeat(&call.repeat);
  } else {
    opprof_stop_call(call.handle);
  }
  // An op runs without the GIL, so another thread's taking it costs nothing unless this one takes it back.
  const unsigned long switches = gil_switches() - call.gil_switches;
  call.waited_for_gil = switches > 1 || (switches == 1 && host_.had_gil_last());
  // Coroutines may end their calls in any order. Those left open inside this one cannot be timed.
  while (depth_ > at) pop();
  failed = failed || std::uncaught_exceptions() > call.exceptions;
  if (call.is_repeat) return end_repeat(call, results, failed);
  const auto popped = c10::make_scope_exit([this] { pop(); });
  record(call, results, failed);
}

void Observer::pop() {
  OpenCall& call = *calls_[--depth_];
  if (std::exchange(call.is_repeat, false))
    return opprof_end_repeat(&call.repeat, OPPROF_DROPPED, false, nullptr, 0);
  opprof_end(std::exchange(call.handle, nullptr), nullptr);
  if (depth_ > 0 && call.depends_on_values) calls_[depth_ - 1]->depends_on_values = true;
  call.vetting = 0;
  if (node_ == &call) node_ = call.outer_node;
  call.rerun.reset();
  if (!call.indices.isNone()) call.indices = {};
}

}  // namespace opprof::pytorch
