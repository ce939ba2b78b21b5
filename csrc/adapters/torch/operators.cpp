// The begin of a call to an operator: whether it has a row, and how it is timed.
#include <ATen/SavedTensorHooks.h>
#include <c10/core/GradMode.h>

#include "observer.h"

namespace opprof::pytorch {
namespace {

// With one of these, an op goes to a mode or a transform first, which calls the op that does the work.
constexpr c10::DispatchKeySet kInterposedKeys({c10::DispatchKey::Python, c10::DispatchKey::PreDispatch,
                                               c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                                               c10::DispatchKey::FuncTorchDynamicLayerBackMode});

// Autocast, a mode or a transform will call the op again, and only that second call gets a row.
bool is_redispatched(const OpSpec& spec, const Operands& operands) {
  const c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
  const uint64_t keys = (local.included_.raw_repr() & kInterposedKeys.raw_repr()) |
                        (operands.keys().raw_repr() & spec.autocast_keys.raw_repr());
  return (keys & ~local.excluded_.raw_repr() & ~c10::full_backend_mask) != 0;
}

bool has_pack_hook(const at::RecordFunction& function) {
  return function.seqNr() >= 0 && !at::SavedTensorDefaultHooks::get_tls_state().stack.empty() &&
         c10::GradMode::is_enabled();
}

// The options of opprof_open_call, for an op that does its own work.
unsigned timing_of(const OpSpec& spec, const Operands& operands) {
  if (spec.work == OPPROF_ATEN_NO_WORK) return 0;
  if (operands.gpu()) return spec.reads_an_item ? OPPROF_ONLY_WAITS : 0;
  return operands.largest_bytes() >= evidence::kLeastResultBytes ? OPPROF_COUNTS_FAULTS : 0;
}

std::optional<bool> copies_to_host(const OpSpec& spec, c10::ArrayRef<c10::IValue> arguments) {
  if (spec.reads_an_item) return true;
  if (!spec.is_copy) return std::nullopt;
  // copy_(to, from), or _to_copy(from, dtype, layout, device)
  const bool is_in_place = !spec.written.empty();
  const bool from_host = arguments[is_in_place ? 1 : 0].toTensor().is_cpu();
  const bool to_host = is_in_place ? arguments[0].toTensor().is_cpu()
                                   : (arguments[3].isDevice() ? arguments[3].toDevice().is_cpu() : from_host);
  return from_host == to_host ? std::nullopt : std::optional(to_host);
}

}  // namespace

void Observer::begin_operator(const at::RecordFunction& function, const OpSpec& spec) {
  // TorchScript hands over its whole stack.
  if (function.inputs().size() < spec.arguments) return;
  const c10::ArrayRef<c10::IValue> arguments =
      function.inputs().slice(function.inputs().size() - spec.arguments);
  OpenCall& call = next_call(&function, spec);
  const bool is_cacheable = spec.model != nullptr && spec.role == Role::kOperator &&
                            (opprof_wants() & (OPPROF_WANTS_EXTRA_RUNS | OPPROF_WANTS_CACHE)) == 0 &&
                            !has_pack_hook(function);
  if (is_cacheable) call.signature.read_arguments(&spec, arguments);
  SeenCall* const seen = seen_.find(call.signature);
  if (seen == nullptr || is_redispatched(spec, seen->operands))
    return begin_uncached(call, function, arguments);

  call.seen = seen;
  ++depth_;
  locate(call);
  note_forward_context(function, call);
  call.handle = opprof_begin(0);
  if (call.handle == nullptr) --depth_;
}

void Observer::begin_uncached(OpenCall& call, const at::RecordFunction& function,
                              c10::ArrayRef<c10::IValue> arguments) {
  const OpSpec& spec = *call.spec;
  const Operands& operands = call.operands;
  call.operands.read_arguments(arguments);
  if (is_redispatched(spec, operands)) {
    locate(call);
    return note_forward_context(function, call);
  }

  // On a GPU an op with a kernel of its own must be timed there, and then it holds its children's time.
  const bool is_known = spec.model != nullptr || spec.role == Role::kCollective;
  const bool owns_work = (is_known || (operands.gpu() && !spec.is_composite)) && !operands.runs_python();
  const bool queues_work = owns_work && operands.gpu() && spec.work != OPPROF_ATEN_NO_WORK;
  const bool may_pack = has_pack_hook(function);
  unsigned timing = owns_work ? timing_of(spec, operands) : unsigned{OPPROF_MAY_RELAY};
  if (may_pack && !operands.gpu()) timing |= OPPROF_MAY_RELAY;
  // A repeated call is timed with no options.
  if (timing != 0) call.signature.clear();
  if (spec.role == Role::kCollective && node_ != nullptr) host_.expect_wait();
  if (!open(call, timing, queues_work ? operands.gpu() : std::nullopt)) return;
  if (owns_work && may_pack) call.children = Children::kOnlyHooks;
  if (queues_work) call.gpu.copies_to_host = copies_to_host(spec, arguments);
  note_forward_context(function, call);

  const unsigned wants = opprof_wants();
  if ((wants & OPPROF_WANTS_CACHE) != 0 && spec.walk == Walk::kGather)
    call.indices = arguments[indices_at(spec)];
  if ((wants & OPPROF_WANTS_EXTRA_RUNS) != 0) {
    call.once = reason_to_run_once(spec, operands, arguments);
    if (call.once == OPPROF_ONCE_DEFAULT) call.rerun.emplace(spec, operands, arguments).before(call.handle);
  }
  opprof_start_call(call.handle);
}

}  // namespace opprof::pytorch
