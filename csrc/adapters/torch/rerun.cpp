#include "rerun.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty_strided.h>

#include <bit>

#include "gpu.h"

namespace opprof::pytorch {
namespace {

// A view with wide gaps needs scratch memory for the gaps too.
constexpr int64_t kSmallScratchBytes = 256 << 10;
constexpr int64_t kMostScratchPerByte = 16;
// Below this it costs more to ask the system for its free memory than to take it.
constexpr int64_t kUncheckedScratchBytes = 64 << 20;

// Neither autograd, a version counter nor another profiler learns of what runs while it lives.
struct Unseen {
  at::AutoDispatchBelowADInplaceOrView below_autograd;
  at::DisableRecordFunctionGuard no_observers;
};

int64_t span_bytes(const at::Tensor& tensor) {
  int64_t last = 0;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) last += (tensor.size(axis) - 1) * tensor.stride(axis);
  return tensor.numel() == 0 ? 0 : (last + 1) * tensor.element_size();
}

}  // namespace

uint8_t reason_to_run_once(const OpSpec& spec, const Operands& operands,
                           c10::ArrayRef<c10::IValue> arguments) {
  const bool changes_a_view = spec.work == OPPROF_ATEN_NO_WORK && !spec.written.empty();
  const bool waits = spec.reads_an_item && operands.gpu();
  if (spec.model == nullptr || !spec.handle || changes_a_view || waits) {
    return spec.is_random ? OPPROF_ONCE_RANDOM : OPPROF_ONCE_UNSAFE;
  }
  // The tracer would write the extra runs into its graph.
  if (c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Tracer)) return OPPROF_ONCE_CAPTURE;
  if (operands.form() != Form::kPlain) return OPPROF_ONCE_OPERANDS;
  if (spec.dropout_at)
    return arguments[*spec.dropout_at].toDouble() == 0 ? OPPROF_ONCE_DEFAULT : OPPROF_ONCE_RANDOM;
  if (!spec.is_random && !spec.generator_at) return OPPROF_ONCE_DEFAULT;
  return spec.generator_at && !operands.gpu() ? OPPROF_ONCE_DEFAULT : OPPROF_ONCE_RANDOM;
}

template <bool (Rerun::*kStep)()>
int Rerun::attempt(void* data) noexcept {
  try {
    return (static_cast<Rerun*>(data)->*kStep)() ? 1 : 0;
  } catch (const std::exception&) {
    // If the op is at fault, the program's own call raises it.
    return 0;
  }
}

Rerun::Rerun(const OpSpec& spec, const Operands& operands, c10::ArrayRef<c10::IValue> arguments)
    : spec_(spec),
      repeater_{
          .size = sizeof(opprof_repeater),
          .can_follow_own_call = spec.written.empty() ? 1 : 0,
          .variety = (uint64_t{spec.op} << 32U) | (uint64_t{operands.dtypes()[0]} << 8U) |
                     static_cast<uint64_t>(std::bit_width(static_cast<uint64_t>(operands.largest_bytes()))),
          .data = this,
          .open = attempt<&Rerun::open>,
          .prepare = attempt<&Rerun::prepare>,
          .run = attempt<&Rerun::run>,
          .discard = [](void* data) { static_cast<Rerun*>(data)->stack_.clear(); },
          .close = [](void* data) { attempt<&Rerun::close>(data); },
      },
      arguments_(arguments.vec()),
      is_on_gpu_(operands.gpu().has_value()) {}

bool Rerun::open() {
  is_overridden_ = has_python_kernel(*spec_.handle, is_on_gpu_);
  if (is_overridden_) return false;
  // Draws come from a generator of our own, so the program's stays where it is.
  if (spec_.generator_at) generator_ = at::detail::createCPUGenerator();
  return true;
}

bool Rerun::prepare() {
  const Unseen unseen;
  stack_ = arguments_;
  if (spec_.generator_at) stack_[*spec_.generator_at] = generator_;
  size_t next = 0;
  bool has_room = true;
  for (const size_t at : spec_.written) {
    const auto stand_in = [&](const at::Tensor& original) {
      if (next == scratch_.size()) scratch_.emplace_back();
      has_room = has_room && (!original.defined() || refresh(scratch_[next], original, at < spec_.inputs));
      return scratch_[next++];
    };
    if (stack_[at].isTensor()) {
      stack_[at] = stand_in(stack_[at].toTensor());
    } else if (!stack_[at].isNone()) {
      std::vector<at::Tensor> list = stack_[at].toTensorVector();
      for (at::Tensor& item : list) item = stand_in(item);
      stack_[at] = std::move(list);
    }
  }
  return has_room;
}

bool Rerun::refresh(at::Tensor& scratch, const at::Tensor& original, bool is_read) {
  // An op may have resized its `out=`.
  const bool is_new = !scratch.defined() || scratch.sizes() != original.sizes();
  if (is_new) {
    const int64_t bytes = span_bytes(original);
    if (bytes > std::max(kSmallScratchBytes, kMostScratchPerByte * static_cast<int64_t>(original.nbytes())))
      return false;
    scratch_bytes_ += bytes;
    if (scratch_bytes_ > kUncheckedScratchBytes && bytes > spare_bytes(original.device())) return false;
    // A copy to pageable memory is slower, and makes the host wait.
    const bool is_pinned = last_gpu >= 0 && original.is_cpu() && original.is_pinned();
    const at::TensorOptions options = is_pinned ? original.options().pinned_memory(true) : original.options();
    scratch = at::empty_strided(original.sizes(), original.strides(), options);
  }
  if (is_new || is_read) scratch.copy_(original);
  return true;
}

bool Rerun::run() {
  const Unseen unseen;
  const c10::WarningUtils::WarningHandlerGuard hears_warnings(this);
  ++runs_;
  spec_.handle->callBoxed(stack_);
  return true;
}

void Rerun::process(const c10::Warning& warning) {
  if (runs_ == 1) return unrepeated_warnings_.push_back(warning);
  std::erase_if(unrepeated_warnings_,
                [&](const c10::Warning& first) { return first.msg() == warning.msg(); });
}

// Some warnings come once in a process. If an extra run used one up, it is passed on; the program's own call
// gives the others again.
bool Rerun::close() {
  if (runs_ == 1 && !unrepeated_warnings_.empty() && attempt<&Rerun::prepare>(this) != 0)
    attempt<&Rerun::run>(this);
  stack_.clear();
  scratch_.clear();
  for (const c10::Warning& warning : std::exchange(unrepeated_warnings_, {})) c10::warn(warning);
  return true;
}

}  // namespace opprof::pytorch
