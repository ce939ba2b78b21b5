#include "operands.h"

#include <atomic>
#include <string>

namespace opprof::pytorch {
namespace {

constexpr int64_t kMostAxes = 64;
constexpr std::array kFormNames{"",           "meta ",        "sparse ",   "nested ",
                                "quantized ", "accelerator ", "subclass ", "special "};

const uint64_t kPlainKeys =
    c10::DispatchKeySet({c10::DispatchKey::Dense, c10::DispatchKey::AutogradFunctionality,
                         c10::DispatchKey::ADInplaceOrView, c10::DispatchKey::Conjugate,
                         c10::DispatchKey::Negative})
        .raw_repr() |
    c10::autocast_dispatch_keyset.raw_repr() | c10::full_backend_mask;

// Only the keys are asked: a subclass may run Python code to give its sizes or its device.
Form form_of(const c10::TensorImpl& tensor) {
  if ((tensor.key_set().raw_repr() & ~kPlainKeys) == 0) {
    if (!tensor.has_storage() || tensor.dim() > kMostAxes) return Form::kOther;
    if (tensor.is_cpu() || tensor.is_cuda()) return Form::kPlain;
    return tensor.is_meta() ? Form::kMeta : Form::kForeign;
  }
  if (tensor.key_set().has(c10::DispatchKey::Python)) return Form::kSubclass;
  if (tensor.is_sparse() || tensor.is_sparse_compressed()) return Form::kSparse;
  if (tensor.is_nested()) return Form::kNested;
  return tensor.is_quantized() ? Form::kQuantized : Form::kOther;
}

opprof_aten_items items_of(c10::ScalarType type) {
  if (c10::isFloatingType(type)) return OPPROF_ATEN_FLOATS;
  if (type == c10::ScalarType::Bool) return OPPROF_ATEN_BOOLS;
  return c10::isComplexType(type) ? OPPROF_ATEN_COMPLEX : OPPROF_ATEN_INTEGERS;
}

opprof_aten_value number(opprof_aten_kind kind, double value) { return {kind, 0, nullptr, nullptr, value}; }

// Python's `x * 2` reaches ATen as a tensor that only wraps the number.
opprof_aten_value unwrapped(const c10::TensorImpl& tensor) {
  const void* data = tensor.is_cpu() && tensor.has_storage() ? tensor.data() : nullptr;
  if (data != nullptr && tensor.dtype() == c10::kDouble) {
    return number(OPPROF_ATEN_FLOAT, *static_cast<const double*>(data));
  }
  if (data != nullptr && tensor.dtype() == c10::kLong) {
    return number(OPPROF_ATEN_INT, static_cast<double>(*static_cast<const int64_t*>(data)));
  }
  return {};
}

}  // namespace

void Operands::clear() {
  arena_.clear();
  call_ = {};
  dtypes_ = {};
  keys_ = {};
  form_ = Form::kPlain;
  largest_bytes_ = 0;
  gpu_.reset();
}

void Operands::read_arguments(c10::ArrayRef<c10::IValue> arguments) {
  call_.arguments = read_all(arguments);
  call_.argument_count = arguments.size();
}

void Operands::read_results(c10::ArrayRef<c10::IValue> results) {
  call_.results = read_all(results);
  call_.result_count = results.size();
}

const opprof_aten_value* Operands::read_all(c10::ArrayRef<c10::IValue> values) {
  auto* const described = arena_.take<opprof_aten_value>(std::max<size_t>(values.size(), 1));
  for (size_t at = 0; at < values.size(); ++at) described[at] = read(values[at]);
  return described;
}

opprof_aten_value Operands::read(const c10::IValue& value) {
  if (value.isTensor()) {
    if (!value.toTensor().defined()) return number(OPPROF_ATEN_NONE, 0);
    const c10::TensorImpl& tensor = *value.toTensor().unsafeGetTensorImpl();
    if (tensor.is_wrapped_number() && form_of(tensor) == Form::kPlain) return unwrapped(tensor);
    auto* const described = arena_.take<opprof_aten_tensor>(1);
    *described = read_tensor(tensor);
    return {OPPROF_ATEN_TENSOR, 1, described, nullptr, 0};
  }
  if (value.isInt()) return number(OPPROF_ATEN_INT, static_cast<double>(value.toInt()));
  if (value.isNone()) return number(OPPROF_ATEN_NONE, 0);
  if (value.isBool()) return number(OPPROF_ATEN_BOOL, value.toBool() ? 1 : 0);
  if (value.isDouble()) return number(OPPROF_ATEN_FLOAT, value.toDouble());
  if (value.isList()) return read_list(value.toListRef());
  if (value.isDevice()) note_device(value.toDevice());
  return {};
}

opprof_aten_value Operands::read_list(c10::ArrayRef<c10::IValue> items) {
  const auto count = static_cast<uint32_t>(items.size());
  if (std::ranges::all_of(items, [](const c10::IValue& item) { return item.isInt() || item.isBool(); })) {
    auto* const ints = arena_.take<int64_t>(count);
    std::ranges::transform(items, ints, [](const c10::IValue& item) {
      return item.isInt() ? item.toInt() : static_cast<int64_t>(item.toBool());
    });
    return {OPPROF_ATEN_INTS, count, nullptr, ints, 0};
  }
  if (!std::ranges::all_of(items, [](const c10::IValue& item) { return item.isTensor() || item.isNone(); })) {
    return {};
  }
  auto* const tensors = arena_.take<opprof_aten_tensor>(count);
  std::ranges::transform(items, tensors, [this](const c10::IValue& item) {
    const bool is_there = item.isTensor() && item.toTensor().defined();
    return is_there ? read_tensor(*item.toTensor().unsafeGetTensorImpl()) : opprof_aten_tensor{};
  });
  return {OPPROF_ATEN_TENSORS, count, tensors, nullptr, 0};
}

opprof_aten_tensor Operands::read_tensor(const c10::TensorImpl& tensor) {
  const Form form = form_of(tensor);
  const c10::ScalarType type = tensor.dtype().toScalarType();
  form_ = std::max(form_, form);
  keys_ = keys_ | tensor.key_set();
  note_dtype(form, type);
  if (form != Form::kSubclass && tensor.key_set().has_backend(c10::BackendComponent::CUDABit)) note_device(tensor.device());
  if (form > Form::kMeta) return {};

  const c10::IntArrayRef sizes = tensor.sizes();
  const auto item_bytes = static_cast<int32_t>(tensor.dtype().itemsize());
  auto* const dims = arena_.take<int64_t>(2 * sizes.size());
  int64_t* const strides = std::ranges::copy(sizes, dims).out;
  std::ranges::transform(tensor.strides(), strides, [item_bytes](int64_t step) { return step * item_bytes; });
  // Read as constant, so that a copy-on-write storage stays shared.
  const auto base = form == Form::kPlain ? reinterpret_cast<uintptr_t>(tensor.unsafe_storage().data()) : 0;
  const bool is_contiguous = tensor.is_contiguous();
  largest_bytes_ = std::max(largest_bytes_, tensor.numel() * item_bytes);
  return {base + static_cast<uintptr_t>(tensor.storage_offset() * item_bytes),
          dims,
          strides,
          tensor.numel(),
          static_cast<int32_t>(sizes.size()),
          item_bytes,
          items_of(type),
          is_contiguous || tensor.is_non_overlapping_and_dense(),
          is_contiguous};
}

// A ROCm build calls its GPUs "cuda" too.
void Operands::note_device(c10::Device device) {
  if (device.is_cuda() && !gpu_) gpu_ = device;
}

void Operands::note_dtype(Form form, c10::ScalarType type) {
  static std::array<std::array<std::atomic<opprof_dtype>, c10::NumScalarTypes>, kFormNames.size()> known;
  std::atomic<opprof_dtype>& cell = known[static_cast<size_t>(form)][static_cast<size_t>(type)];
  opprof_dtype dtype = cell.load(std::memory_order_acquire);
  if (dtype == 0) {
    const std::string name =
        kFormNames[static_cast<size_t>(form)] + std::string(c10::getDtypeNames(type).first);
    dtype = opprof_define_dtype(name.c_str());
    cell.store(dtype, std::memory_order_release);
  }
  for (opprof_dtype& held : dtypes_) {
    if (held == 0) held = dtype;
    if (held == dtype) return;
  }
}

}  // namespace opprof::pytorch
