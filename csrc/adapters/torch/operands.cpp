#include "operands.h"

#include <atomic>
#include <string>

#include "model_calls.h"
#include "packed_weights.h"

namespace opprof::pytorch {
namespace {

constexpr std::array kFormNames{"",        "quantized ",   "meta ",     "sparse ",
                                "nested ", "accelerator ", "subclass ", "special "};

opprof_aten_items items_of(c10::ScalarType type) {
  if (c10::isFloatingType(type)) return OPPROF_ATEN_FLOATS;
  if (type == c10::ScalarType::Bool) return OPPROF_ATEN_BOOLS;
  return c10::isComplexType(type) ? OPPROF_ATEN_COMPLEX : OPPROF_ATEN_INTEGERS;
}

[[gnu::noinline]] opprof_dtype define_dtype(Form form, c10::ScalarType type) {
  const std::string name =
      kFormNames[static_cast<size_t>(form)] + std::string(c10::getDtypeNames(type).first);
  return opprof_define_dtype(name.c_str());
}

void set_number(opprof_aten_value& described, opprof_aten_kind kind, double number) {
  described.kind = kind;
  described.number = number;
}

// Python's `x * 2` reaches ATen as a tensor that only wraps the number.
void unwrap(const c10::TensorImpl& tensor, opprof_aten_value& described) {
  const void* data = tensor.is_cpu() ? tensor.data() : nullptr;
  if (data != nullptr && tensor.dtype() == c10::kDouble) {
    set_number(described, OPPROF_ATEN_FLOAT, *static_cast<const double*>(data));
  } else if (data != nullptr && tensor.dtype() == c10::kLong) {
    set_number(described, OPPROF_ATEN_INT, static_cast<double>(*static_cast<const int64_t*>(data)));
  }
}

bool is_subclass(const c10::TensorImpl& tensor) {
  const void* const object = python_object(tensor.pyobj_slot());
  const ModelHost* const host = model_host.load();
  return object != nullptr && host != nullptr && host->is_subclass(object);
}

}  // namespace

void Operands::clear() {
  arena_.clear();
  call_ = {};
  dtypes_ = {};
  keys_ = {};
  form_ = Form::kPlain;
  has_subclass_ = has_gradients_ = false;
  largest_bytes_ = 0;
  gpu_.reset();
}

void Operands::read_arguments(c10::ArrayRef<c10::IValue> arguments) {
  clear();
  opprof_aten_value* const described = read_all(arguments);
  call_.arguments = described;
  call_.argument_count = arguments.size();
  if (arguments.size() > 2 && arguments[1].isObject()) read_packed_weights(arguments[1], described + 1);
}

// They become a tensor, and their stride takes the place of the next argument.
void Operands::read_packed_weights(const c10::IValue& value, opprof_aten_value* described) {
  std::optional<PackedWeights> packed = packed_weights_of(value);
  if (!packed) return;
  // A 1-D convolution is packed as a 2-D one of height 1.
  if (call_.arguments[0].kind == OPPROF_ATEN_TENSOR && call_.arguments[0].tensors->rank == 3) {
    packed->sizes.erase(packed->sizes.begin() + 2);
    packed->stride.erase(packed->stride.begin());
  }
  const size_t rank = packed->sizes.size();
  auto* const dims = arena_.take<int64_t>((2 * rank) + packed->stride.size());
  int64_t elements = 1;
  for (size_t axis = rank; axis-- > 0;) {
    dims[rank + axis] = elements;
    elements *= dims[axis] = packed->sizes[axis];
  }
  std::ranges::copy(packed->stride, dims + (2 * rank));
  auto* const tensor = arena_.take<opprof_aten_tensor>(1);
  *tensor = {0, dims, dims + rank, elements, static_cast<int32_t>(rank), 1, OPPROF_ATEN_INTEGERS, true, true};
  described[0] = {OPPROF_ATEN_TENSOR, 1, tensor, nullptr, 0};
  described[1] = {OPPROF_ATEN_INTS, static_cast<uint32_t>(packed->stride.size()), nullptr, dims + (2 * rank),
                  0};
}

void Operands::read_results(c10::ArrayRef<c10::IValue> results) {
  call_.results = read_all(results);
  call_.result_count = results.size();
}

[[gnu::always_inline]] inline void Operands::read(const c10::IValue& value, opprof_aten_value& described) {
  described = {};
  if (value.isTensor() && value.toTensor().defined()) {
    const c10::TensorImpl& tensor = *value.toTensor().unsafeGetTensorImpl();
    if (tensor.is_wrapped_number() && form_of(tensor) == Form::kPlain) return unwrap(tensor, described);
    auto* const single = arena_.take<opprof_aten_tensor>(1);
    read_tensor(tensor, *single);
    described.kind = OPPROF_ATEN_TENSOR;
    described.count = 1;
    described.tensors = single;
  } else if (value.isInt()) {
    set_number(described, OPPROF_ATEN_INT, static_cast<double>(value.toInt()));
  } else if (value.isNone() || value.isTensor()) {
    described.kind = OPPROF_ATEN_NONE;
  } else if (value.isBool()) {
    set_number(described, OPPROF_ATEN_BOOL, value.toBool() ? 1 : 0);
  } else if (value.isDouble()) {
    set_number(described, OPPROF_ATEN_FLOAT, value.toDouble());
  } else if (value.isList()) {
    described = read_list(value.toListRef());
  } else if (value.isDevice()) {
    note_device(value.toDevice());
  }
}

opprof_aten_value* Operands::read_all(c10::ArrayRef<c10::IValue> values) {
  auto* const described = arena_.take<opprof_aten_value>(std::max<size_t>(values.size(), 1));
  for (size_t at = 0; at < values.size(); ++at) read(values[at], described[at]);
  return described;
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
  for (uint32_t at = 0; at < count; ++at) {
    tensors[at] = {};
    if (items[at].isTensor() && items[at].toTensor().defined()) {
      read_tensor(*items[at].toTensor().unsafeGetTensorImpl(), tensors[at]);
    }
  }
  return {OPPROF_ATEN_TENSORS, count, tensors, nullptr, 0};
}

void Operands::read_tensor(const c10::TensorImpl& tensor, opprof_aten_tensor& described) {
  const Form form = form_of(tensor);
  const c10::ScalarType type = c10::typeMetaToScalarType(tensor.dtype());
  form_ = std::max(form_, form);
  keys_ = keys_ | tensor.key_set();
  note_dtype(form, type);
  if (form != Form::kSubclass && tensor.key_set().has_backend(c10::BackendComponent::CUDABit))
    note_device(tensor.device());
  if (form > Form::kMeta) {
    described = {};
    return;
  }

  has_subclass_ = has_subclass_ || is_subclass(tensor);
  has_gradients_ = has_gradients_ || tensor.requires_grad();
  const c10::IntArrayRef sizes = tensor.sizes();
  const c10::IntArrayRef steps = tensor.strides();
  const auto item_bytes = static_cast<int32_t>(tensor.dtype().itemsize());
  auto* const dims = arena_.take<int64_t>(2 * sizes.size());
  int64_t* const strides = dims + sizes.size();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    dims[axis] = sizes[axis];
    strides[axis] = steps[axis] * item_bytes;
  }
  described.address =
      form != Form::kMeta ? address_of(tensor) : static_cast<uintptr_t>(tensor.storage_offset() * item_bytes);
  described.dims = dims;
  described.strides = strides;
  described.elements = tensor.numel();
  described.rank = static_cast<int32_t>(sizes.size());
  described.item_bytes = item_bytes;
  described.items = items_of(type);
  described.is_contiguous = tensor.is_contiguous();
  described.is_dense = described.is_contiguous || tensor.is_non_overlapping_and_dense();
  largest_bytes_ = std::max(largest_bytes_, described.elements * item_bytes);
}

// A ROCm build calls its GPUs "cuda" too.
void Operands::note_device(c10::Device device) {
  if (device.is_cuda() && !gpu_) gpu_ = device;
}

[[gnu::always_inline]] inline void Operands::note_dtype(Form form, c10::ScalarType type) {
  static std::array<std::array<std::atomic<opprof_dtype>, c10::NumScalarTypes>, kFormNames.size()> known;
  std::atomic<opprof_dtype>& cell = known[static_cast<size_t>(form)][static_cast<size_t>(type)];
  opprof_dtype dtype = cell.load(std::memory_order_acquire);
  if (dtype == 0) {
    dtype = define_dtype(form, type);
    cell.store(dtype, std::memory_order_release);
  }
  for (opprof_dtype& held : dtypes_) {
    if (held == 0) held = dtype;
    if (held == dtype) return;
  }
}

}  // namespace opprof::pytorch
