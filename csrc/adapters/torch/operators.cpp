// The begin of a call to an operator: whether it has a row, and how it is timed.
#include <ATen/SavedTensorHooks.h>
#include <c10/core/GradMode.h>

#include "observer.h"
#include "opprof_gpu.h"
#include "wanted_results.h"

namespace opprof::pytorch {
namespace {

// With one of these, an op goes to a mode or a transform first, which calls the op that does the work.
const uint64_t kInterposedKeys = c10::DispatchKeySet({c10::DispatchKey::Python, c10::DispatchKey::PreDispatch,
                                                      c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                                                      c10::DispatchKey::FuncTorchDynamicLayerBackMode})
                                     .raw_repr();

uint64_t keys_of(c10::ArrayRef<c10::IValue> values) {
  uint64_t keys = 0;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) keys |= value.toTensor().key_set().raw_repr();
    if (value.isList()) keys |= keys_of(value.toListRef());
  }
  return keys;
}

// Autocast, a mode or a transform will call the op again, and only that second call gets a row.
bool is_redispatched(const OpSpec& spec, c10::ArrayRef<c10::IValue> arguments,
                     const c10::impl::LocalDispatchKeySet& local) {
  const uint64_t enabled = ~bits_of(local.excluded_) & ~c10::full_backend_mask;
  const uint64_t autocast = bits_of(spec.autocast_keys) & enabled;
  return (bits_of(local.included_) & kInterposedKeys & enabled) != 0 ||
         (autocast != 0 && (keys_of(arguments) & autocast) != 0);
}

bool has_pack_hook(const at::RecordFunction& function) {
  return function.seqNr() >= 0 && !at::SavedTensorDefaultHooks::get_tls_state().stack.empty() &&
         c10::GradMode::is_enabled();
}

// The options of opprof_open_call, for an op that does its own work.
unsigned timing_of(const OpenCall& call) {
  const OpSpec& spec = *call.spec;
  const Operands& operands = call.operands;
  if (spec.work == OPPROF_ATEN_NO_WORK) return 0;
  if (operands.gpu()) return spec.reads_an_item ? OPPROF_ONLY_WAITS : 0;
  const bool may_fault = !call.has_small_results && operands.largest_bytes() >= evidence::kLeastResultBytes;
  return may_fault ? OPPROF_COUNTS_FAULTS : 0;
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
  locate(call);
  note_forward_context(function, call);
  const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  if (is_redispatched(spec, arguments, keys)) return;
  note_model(call, function, arguments);
  call.has_small_results = false;
  if (around_.thread != nullptr && spec.role == Role::kOperator && !has_pack_hook(function) &&
      call.signature.read(arguments) && call.signature.is_on_cpu()) {
    call.key = key_of(call, keys);
    if (begin_repeat(call, function)) return;
  }
  begin_uncached(call, function, arguments);
}

// An extra run cannot be stopped halfway. So while any op has a kernel from `torch.library`, a call is run
// again only once the program's own call, with the same arguments, was seen to reach none.
bool Observer::is_vetted(OpenCall& call, c10::ArrayRef<c10::IValue> arguments) {
  constexpr size_t kMostVetted = 65'536;
  const uint64_t kernels = host_.python_kernels(call.operands.gpu().has_value());
  if (kernels == 0) return true;
  if (!call.signature.read(arguments)) return false;
  const uint64_t key = mix(mix(kernels, call.signature.hash()), reinterpret_cast<uintptr_t>(call.spec)) | 1U;
  if (vetted_.contains(key)) return true;
  if (vetted_.size() >= kMostVetted) vetted_.clear();
  call.vetting = key;
  return false;
}

void Observer::begin_uncached(OpenCall& call, const at::RecordFunction& function,
                              c10::ArrayRef<c10::IValue> arguments) {
  const OpSpec& spec = *call.spec;
  const Operands& operands = call.operands;
  call.operands.read_arguments(arguments);

  // On a GPU an op with a kernel of its own must be timed there, and then it holds its children's time.
  const bool is_known = spec.model != nullptr || spec.has_own_kernel || spec.role == Role::kCollective;
  const bool owns_work = (is_known || (operands.gpu() && !spec.is_composite)) && !operands.runs_python();
  const bool queues_work = owns_work && operands.gpu() && spec.work != OPPROF_ATEN_NO_WORK;
  const bool may_pack = has_pack_hook(function);
  unsigned timing = owns_work ? timing_of(call) : unsigned{OPPROF_MAY_RELAY};
  if (may_pack && !operands.gpu()) timing |= OPPROF_MAY_RELAY;
  if (spec.role == Role::kCollective && operands.gpu() && !uses_gpu_collectives.exchange(true))
    opprof_expect_collectives();
  if (spec.role == Role::kCollective && node_ != nullptr) host_.expect_wait();
  if (!open(call, timing, queues_work ? operands.gpu() : std::nullopt)) return;
  ask_for_results(function);
  if (!owns_work && !spec.handle && !spec.is_composite) call.children = Children::kOnlyWork;
  if (owns_work && may_pack) call.children = Children::kOnlyHooks;
  if (queues_work) call.gpu.copies_to_host = copies_to_host(spec, arguments);

  const unsigned wants = around_.wants;
  if ((wants & OPPROF_WANTS_CACHE) != 0 && spec.walk == Walk::kGather)
    call.indices = arguments[indices_at(spec)];
  if ((wants & OPPROF_WANTS_EXTRA_RUNS) != 0) {
    call.once = reason_to_run_once(spec, operands, arguments);
    if (call.once == OPPROF_ONCE_DEFAULT && !is_vetted(call, arguments)) call.once = OPPROF_ONCE_UNSAFE;
    if (call.once == OPPROF_ONCE_DEFAULT) call.rerun.emplace(spec, operands, arguments).before(call.handle);
  }
  start(call);
}

}  // namespace opprof::pytorch
