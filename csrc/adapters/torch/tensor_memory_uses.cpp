// Tells parameters, gradients, optimiser state and saved activations apart, by what ops do with them.
#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include "model_calls.h"
#include "operands.h"
#include "tensor_memory.h"

namespace opprof::pytorch {
namespace {

at::CallbackHandle uses_callback = at::INVALID_CALLBACK_HANDLE;
thread_local bool accumulates_gradient = false;

// Autograd saves a tensor by keeping a reference to it, or to its storage. Ours is weak, so it changes no
// count.
struct Operand {
  c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> tensor;
  size_t references;  // without the callback's own
  size_t storage_references;
  const c10::StorageImpl* storage;
  opprof_block block;
};

struct Uses final : at::ObserverContext {
  bool is_accumulation = false;
  std::vector<Operand> operands;  // of an op that may make a node
};

template <class Visit>
void for_each_plain_tensor(c10::ArrayRef<c10::IValue> values, const Visit& visit) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && is_plain_tensor(value.toTensor())) visit(value.toTensor());
    if (value.isTensorList()) for_each_plain_tensor(value.toListRef(), visit);
  }
}

bool is_parameter(const at::Tensor& tensor) {
  const void* const object = python_object(tensor.unsafeGetTensorImpl()->pyobj_slot());
  return object != nullptr && model_host.load()->is_parameter(object);
}

opprof_block block_of(const at::Tensor& tensor, opprof_memory_kind kind) {
  const c10::StorageImpl& storage = *tensor.storage().unsafeGetStorageImpl();
  const std::optional<opprof_device> device = memory_device(tensor.device());
  opprof_block block{};
  block.address = device ? storage.data_ptr().get() : nullptr;
  block.bytes = static_cast<int64_t>(storage.nbytes());
  block.device = device.value_or(0);
  block.kind = kind;
  return block;
}

void note_use(const at::Tensor& tensor, opprof_memory_kind kind, const RunningOp& running) {
  opprof_block block = block_of(tensor, kind);
  block.place = running.place;
  block.subscope = running.is_in_layer ? running.subscope : 0;
  opprof_block_used(&block, running.is_in_layer || running.is_optimizer ? 1 : 0);
}

void note_saved(const opprof_block& block) { opprof_block_used(&block, 0); }

void note_roles(const at::Tensor& tensor, const RunningOp& running) {
  if (is_parameter(tensor)) {
    note_use(tensor, OPPROF_MEMORY_PARAMETER, running);
    if (!running.is_optimizer) return;
    // Tensor::grad may warn.
    const at::Tensor& gradient = tensor.unsafeGetTensorImpl()->grad();
    if (is_plain_tensor(gradient)) note_use(gradient, OPPROF_MEMORY_GRADIENT, running);
  } else if (running.is_optimizer && !tensor.requires_grad()) {
    note_use(tensor, OPPROF_MEMORY_OPTIMIZER_STATE, running);
  }
}

void keep_counts(const at::Tensor& tensor, std::vector<Operand>& operands) {
  for (Operand& operand : operands) {
    // Each mention among the arguments is a reference.
    if (operand.tensor._unsafe_get_target() == tensor.unsafeGetTensorImpl())
      return void(--operand.references);
  }
  operands.push_back({decltype(Operand::tensor)(tensor.getIntrusivePtr()), tensor.use_count() - 1,
                      tensor.storage().use_count(), tensor.storage().unsafeGetStorageImpl(),
                      block_of(tensor, OPPROF_MEMORY_SAVED)});
}

// PyTorch calls this after the Observer's callback, which was added first, so the op is open by now.
std::unique_ptr<at::ObserverContext> on_use_begin(const at::RecordFunction& function) {
  if (opprof_is_recording() == 0) return nullptr;
  std::unique_ptr<Uses> uses;
  if (function.scope() == at::RecordScope::BACKWARD_FUNCTION) {
    if (std::string_view(function.name()) != "torch::autograd::AccumulateGrad") return nullptr;
    uses = std::make_unique<Uses>();
    accumulates_gradient = uses->is_accumulation = true;
    return uses;
  }
  const RunningOp running = running_op();
  if (function.seqNr() >= 0) uses = std::make_unique<Uses>();
  for_each_plain_tensor(function.inputs(), [&](const at::Tensor& tensor) {
    note_roles(tensor, running);
    if (uses) keep_counts(tensor, uses->operands);
  });
  return uses;
}

void note_saved_tensors(const Uses& uses, c10::ArrayRef<c10::IValue> results) {
  bool has_node = false;
  for_each_plain_tensor(results,
                        [&](const at::Tensor& result) { has_node = has_node || result.requires_grad(); });
  if (!has_node) return;
  bool has_alias = false;
  for_each_plain_tensor(results, [&](const at::Tensor& result) {
    const auto alias =
        std::ranges::find(uses.operands, result.storage().unsafeGetStorageImpl(), &Operand::storage);
    bool is_saved = false;
    if (alias == uses.operands.end()) {
      // The caller and the callback each refer to a new result.
      is_saved = !result.is_view() && (result.storage().use_count() > 1 || result.use_count() > 2);
    } else {
      has_alias = true;
      is_saved = alias->tensor._unsafe_get_target() == result.unsafeGetTensorImpl() &&
                 result.storage().use_count() > alias->storage_references;
    }
    if (is_saved) note_saved(block_of(result, OPPROF_MEMORY_SAVED));
  });
  // A view refers to its base, and the callback to what an op changed in place.
  if (has_alias) return;
  for (const Operand& operand : uses.operands) {
    if (operand.tensor.use_count() > operand.references) note_saved(operand.block);
  }
}

void on_use_end(const at::RecordFunction& function, at::ObserverContext* context) {
  const auto* const uses = static_cast<Uses*>(context);
  if (uses != nullptr && uses->is_accumulation) {
    accumulates_gradient = false;
  } else if (accumulates_gradient && !is_in_optimizer_step()) {
    // The node keeps the new gradient, a copy of it, or its sum with the old one. Its hook may step an
    // optimiser.
    for_each_plain_tensor(function.outputs(),
                          [](const at::Tensor& result) { note_use(result, OPPROF_MEMORY_GRADIENT, {}); });
  } else if (uses != nullptr) {
    note_saved_tensors(*uses, function.outputs());
  }
}

}  // namespace

void watch_tensor_uses() {
  uses_callback =
      at::addGlobalCallback(at::RecordFunctionCallback(on_use_begin, on_use_end)
                                .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION})
                                .needsInputs(true)
                                .needsOutputs(true));
}

void unwatch_tensor_uses() { at::removeCallback(uses_callback); }

}  // namespace opprof::pytorch
