#include "observer.h"

#include <ATen/Parallel.h>
#include <ATen/SavedTensorHooks.h>
#include <c10/core/GradMode.h>

#include "gpu.h"

namespace opprof::pytorch {
namespace {

Origins origins;

// With one of these, an op goes to a mode or a transform first, which calls the op that does the work.
constexpr c10::DispatchKeySet kInterposedKeys({c10::DispatchKey::Python, c10::DispatchKey::PreDispatch,
                                               c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                                               c10::DispatchKey::FuncTorchDynamicLayerBackMode});

// Its wrapper would otherwise make two calls of the program's one.
bool is_called_again(const OpSpec& spec, const Operands& operands) {
  const c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
  const uint64_t keys = (local.included_.raw_repr() & kInterposedKeys.raw_repr()) |
                        (operands.keys().raw_repr() & spec.autocast_keys.raw_repr());
  return (keys & ~local.excluded_.raw_repr() & ~c10::full_backend_mask) != 0;
}

bool has_pack_hook(const at::RecordFunction& function) {
  return function.seqNr() >= 0 && !at::SavedTensorDefaultHooks::get_tls_state().stack.empty() &&
         c10::GradMode::is_enabled();
}

// Autograd calls it with gradients off. A kernel's own calls are made below autograd.
bool is_in_pack_hook() {
  return !c10::GradMode::is_enabled() &&
         !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutogradFunctionality);
}

bool does_work(const OpSpec& spec) {
  return spec.role != Role::kFunction && spec.work != OPPROF_ATEN_NO_WORK;
}

unsigned manner_of_owner(const OpSpec& spec, const Operands& operands) {
  if (spec.work == OPPROF_ATEN_NO_WORK) return 0;
  if (operands.gpu()) return spec.reads_an_item ? OPPROF_ONLY_WAITS : 0;
  return operands.largest_bytes() >= evidence::kLeastResultBytes ? OPPROF_COUNTS_FAULTS : 0;
}

std::optional<bool> direction_of_copy(const OpSpec& spec, c10::ArrayRef<c10::IValue> arguments) {
  if (spec.reads_an_item) return true;
  if (!spec.is_copy) return std::nullopt;
  // copy_(to, from), or _to_copy(from, dtype, layout, device)
  const bool is_in_place = !spec.written.empty();
  const bool from_host = arguments[is_in_place ? 1 : 0].toTensor().is_cpu();
  const bool to_host = is_in_place ? arguments[0].toTensor().is_cpu()
                                   : (arguments[3].isDevice() ? arguments[3].toDevice().is_cpu() : from_host);
  return from_host == to_host ? std::nullopt : std::optional(to_host);
}

// For the autograd node that `function` may make.
void note_origin(const at::RecordFunction& function, const OpenCall& located) {
  if (function.seqNr() < 0) return;
  origins.note({at::RecordFunction::currentThreadId(), function.seqNr(), located.place.epoch},
               located.origin);
}

}  // namespace

void Observer::begin(const at::RecordFunction& function) {
  if (depth_ > 0 && frames_[depth_ - 1]->owns_work && is_hidden(function)) return;
  // What an op's worker threads call is part of its time.
  if (opprof_is_recording() == 0 || (depth_ == 0 && at::in_parallel_region())) return;
  const OpSpec& spec = specs_.of(function);
  if (function.scope() == at::RecordScope::BACKWARD_FUNCTION) return begin_node(function, spec);
  if (spec.role == Role::kOperator || spec.role == Role::kCollective) return begin_operator(function, spec);
  if (spec.role == Role::kBookkeeping) return;
  OpenCall& frame = next_frame(&function, spec);
  if (!open_function(frame, spec.role == Role::kEvaluation)) return;
  note_origin(function, frame);
  opprof_start_call(frame.call);
}

// For a call inside an op that owns its work. A hook's views, which checkpointing makes, are too small to
// matter.
bool Observer::is_hidden(const at::RecordFunction& function) {
  OpenCall& owner = *frames_[depth_ - 1];
  if (owner.may_pack && is_in_pack_hook() && does_work(specs_.of(function))) {
    if (!owner.operands.gpu()) return false;
    // The events around the op hold the hook's work too.
    owner.is_timed_where_it_runs = false;
  }
  if (function.scope() == at::RecordScope::FUNCTION) note_origin(function, owner);
  return true;
}

void Observer::begin(const void* token, const char* name) {
  OpenCall& frame = next_frame(token, specs_.named(name));
  if (!open_function(frame, std::string_view(name) == kWaitInBackward)) return;
  opprof_start_call(frame.call);
}

std::shared_ptr<Range> Observer::open_range(const char* name) {
  auto range = std::make_shared<Range>(name, host_.running_layers().count);
  paths_.open(range);
  return range;
}

OpenCall& Observer::next_frame(const void* token, const OpSpec& spec) {
  if (depth_ == frames_.size()) frames_.push_back(std::make_unique<OpenCall>());
  OpenCall& frame = *frames_[depth_];
  frame.token = token;
  frame.spec = &spec;
  frame.once = OPPROF_ONCE_DEFAULT;
  frame.copies_to_host.reset();
  frame.slot = nullptr;
  frame.is_seen = frame.wants_loops = frame.may_pack = false;
  return frame;
}

void Observer::begin_operator(const at::RecordFunction& function, const OpSpec& spec) {
  // TorchScript hands over its whole stack.
  if (function.inputs().size() < spec.arguments) return;
  const c10::ArrayRef<c10::IValue> arguments =
      function.inputs().slice(function.inputs().size() - spec.arguments);
  OpenCall& frame = next_frame(&function, spec);
  const unsigned wants = opprof_wants();
  const bool may_pack = has_pack_hook(function);
  const bool is_plain = !may_pack && (wants & (OPPROF_WANTS_EXTRA_RUNS | OPPROF_WANTS_CACHE)) == 0;
  frame.is_seen = is_plain && recognise(frame, arguments);
  if (!frame.is_seen) frame.operands.read_arguments(arguments);
  const Operands& operands = frame.is_seen ? (*frame.slot)->operands : frame.operands;
  if (is_called_again(spec, operands)) {
    locate(frame);
    note_origin(function, frame);
    return;
  }

  // On a GPU an op with a kernel of its own must be timed there, and then it holds its children's time.
  const bool is_known = spec.model != nullptr || spec.role == Role::kCollective;
  const bool owns_work = (is_known || (operands.gpu() && !spec.is_composite)) && !operands.runs_python();
  const bool queues_work = owns_work && operands.gpu() && spec.work != OPPROF_ATEN_NO_WORK;
  if (queues_work) frame.copies_to_host = direction_of_copy(spec, arguments);
  unsigned how = owns_work ? manner_of_owner(spec, operands) : unsigned{OPPROF_MAY_RELAY};
  if (spec.role == Role::kCollective && node_ != nullptr) host_.expect_wait();
  if (is_plain && how == 0 && !queues_work) return begin_plainly(frame, function);
  if (may_pack && !operands.gpu()) how |= OPPROF_MAY_RELAY;
  if (!open(frame, how, queues_work ? operands.gpu() : std::nullopt)) return;
  frame.owns_work = owns_work;
  frame.may_pack = may_pack;
  note_origin(function, frame);
  frame.wants_loops = (wants & OPPROF_WANTS_CACHE) != 0;
  if (frame.wants_loops && spec.walk == Walk::kGather) frame.indices = arguments[indices_at(spec)];
  if ((wants & OPPROF_WANTS_EXTRA_RUNS) != 0) {
    frame.once = reason_to_run_once(spec, operands, arguments);
    if (frame.once == OPPROF_ONCE_DEFAULT) frame.rerun.emplace(spec, operands, arguments).before(frame.call);
  }
  opprof_start_call(frame.call);
}

// Only an op that hides the calls inside it is remembered, so nothing takes its slot before it ends.
bool Observer::recognise(OpenCall& frame, c10::ArrayRef<c10::IValue> arguments) {
  if (frame.spec->model == nullptr || !frame.signature.begin(frame.spec, arguments)) return false;
  frame.slot = &seen_.slot_for(frame.signature);
  return SeenCalls::holds(*frame.slot, frame.signature);
}

// For a host op that owns its work and runs once. The core has a quick way for it, which starts the clock.
void Observer::begin_plainly(OpenCall& frame, const at::RecordFunction& function) {
  frame.is_timed_where_it_runs = true;
  frame.exceptions = std::uncaught_exceptions();
  frame.owns_work = true;
  ++depth_;
  locate(frame);
  note_origin(function, frame);
  frame.call = opprof_begin(0);
  if (frame.call == nullptr) --depth_;
}

// Autograd's work around a node, such as summing a broadcast gradient, and the node itself are one row.
void Observer::begin_node(const at::RecordFunction& function, const OpSpec& spec) {
  OpenCall* const around = depth_ > 0 ? frames_[depth_ - 1].get() : nullptr;
  if (around != nullptr && around->spec->role == Role::kEvaluation) {
    inherit(*around, function);
    if (spec.role != Role::kCompiled || !uses_gpu) {
      around->spec = &spec;
      return;
    }
  }
  OpenCall& frame = next_frame(&function, spec);
  if (!open_function(frame, true)) return;
  inherit(frame, function);
  opprof_start_call(frame.call);
}

void Observer::inherit(OpenCall& node, const at::RecordFunction& function) {
  const auto forward = origins.find({function.forwardThreadId(), function.seqNr(), node.place.epoch});
  if (!forward || function.seqNr() < 0) return;
  node.origin.stack = forward->stack;
  node.origin.path = paths_.graft(node.position, forward->path, forward->outer_steps);
}

bool Observer::open_function(OpenCall& frame, bool is_node) {
  frame.operands.clear();
  const bool is_on_gpu = frame.spec->role == Role::kCompiled && uses_gpu;
  const unsigned how = is_on_gpu || frame.spec->role == Role::kOpaque ? 0 : OPPROF_MAY_RELAY;
  if (!open(frame, how, is_on_gpu ? std::optional(c10::Device(c10::kCUDA)) : std::nullopt)) return false;
  if (!is_node) return true;
  frame.phase = Phase::kBackward;
  frame.outer_node = std::exchange(node_, &frame);
  return true;
}

bool Observer::open(OpenCall& frame, unsigned how, const std::optional<c10::Device>& gpu) {
  const GpuQueue queue = gpu ? current_queue(*gpu) : GpuQueue{};
  if (gpu) uses_gpu.store(true, std::memory_order_relaxed);
  frame.is_timed_where_it_runs = !gpu || queue.device != 0;
  frame.exceptions = std::uncaught_exceptions();
  frame.call = opprof_open_call(how, queue.device, queue.stream);
  if (frame.call == nullptr) return false;
  ++depth_;
  // Naming a layer may run a finalizer, whose ops are not this call's children.
  frame.owns_work = true;
  locate(frame);
  frame.owns_work = (how & OPPROF_MAY_RELAY) == 0;
  return true;
}

void Observer::locate(OpenCall& frame) {
  frame.place = opprof_here();
  frame.position = paths_.position(host_.running_layers());
  frame.origin = {frame.position.path, static_cast<uint32_t>(frame.position.outer_steps), frame.place.stack};
  frame.phase = frame.position.is_in_optimizer ? Phase::kOptimizer : Phase::kForward;
  if (node_ == nullptr) return;
  // A hook, a custom function or a recomputed layer has a line or layers of its own.
  if (frame.phase == Phase::kForward || node_->position.is_in_optimizer) frame.phase = Phase::kBackward;
  if (frame.place.stack == node_->place.stack) frame.origin.stack = node_->origin.stack;
  if (frame.position.layers > node_->position.layers) return;
  frame.origin.path = paths_.with_later_ranges(node_->origin.path, node_->position.ranges);
  frame.origin.outer_steps = node_->origin.outer_steps;
}

void Observer::end(const void* token, c10::ArrayRef<c10::IValue> results, bool failed) {
  size_t at = depth_;
  while (at > 0 && frames_[at - 1]->token != token) --at;
  if (at == 0) return;
  OpenCall& frame = *frames_[at - 1];
  opprof_stop_call(frame.call);
  // Coroutines may end their calls in any order. Those left open inside this one cannot be timed.
  while (depth_ > at) pop();
  try {
    record(frame, results, failed || std::uncaught_exceptions() > frame.exceptions);
  } catch (const std::exception&) {
    pop();
    throw;
  }
  pop();
}

void Observer::pop() {
  OpenCall& frame = *frames_[--depth_];
  opprof_end(std::exchange(frame.call, nullptr), nullptr);
  if (node_ == &frame) node_ = frame.outer_node;
  frame.rerun.reset();
  if (frame.wants_loops) frame.indices = {};
}

}  // namespace opprof::pytorch
