// The arguments of the few ops that findings for models are about. No value of a tensor is kept.
#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>

#include <sstream>

#include "model_calls.h"

namespace opprof::pytorch {
namespace {

bool has_gradient(const at::Tensor& tensor) { return c10::GradMode::is_enabled() && tensor.requires_grad(); }

// Empty if a tensor is not plain.
std::optional<uint64_t> specimen_key(const char* name, c10::ArrayRef<c10::IValue> arguments, uint32_t stack) {
  uint64_t key = reinterpret_cast<uintptr_t>(name) + stack;
  const auto add = [&key](auto word) { key = (key + static_cast<uint64_t>(word)) * 0x9E3779B97F4A7C15; };
  for (const c10::IValue& value : arguments) {
    add(key >> 32U);
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& tensor = value.toTensor();
      if (!is_plain_tensor(tensor)) return std::nullopt;
      std::ranges::for_each(tensor.sizes(), add);
      std::ranges::for_each(tensor.strides(), add);
      add(tensor.scalar_type());
      add(tensor.is_cpu());
      add(has_gradient(tensor));
    } else if (value.isIntList()) {
      for (const c10::IValue& item : value.toListRef()) add(item.toInt());
    } else if (value.isInt() || value.isBool()) {
      add(value.isInt() ? value.toInt() : int64_t{value.toBool()});
    } else if (value.isDouble()) {
      add(value.toDouble() != 0);
    }
  }
  return key;
}

void write_argument(std::ostream& json, const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& tensor = value.toTensor();
    json << R"({"shape":)" << tensor.sizes() << R"(,"strides":)" << tensor.strides() << R"(,"dtype":")"
         << c10::getDtypeNames(tensor.scalar_type()).first << R"(","is_on_host":)" << tensor.is_cpu()
         << R"(,"has_gradient":)" << has_gradient(tensor) << '}';
  } else if (value.isIntList()) {
    json << R"({"integers":)" << c10::IntArrayRef(value.toIntVector()) << '}';
  } else if (value.isInt()) {
    json << R"({"integer":)" << value.toInt() << '}';
  } else if (value.isBool()) {
    json << R"({"switch":)" << value.toBool() << '}';
  } else if (value.isDouble() && value.toDouble() >= 0 && value.toDouble() < 1e18) {
    json << R"({"number":)" << value.toDouble() << '}';
  } else {
    json << "{}";
  }
}

}  // namespace

bool is_plain_tensor(const at::Tensor& tensor) {
  constexpr c10::DispatchKeySet kWrappers({c10::DispatchKey::Python, c10::DispatchKey::Functionalize,
                                           c10::DispatchKey::FuncTorchGradWrapper,
                                           c10::DispatchKey::FuncTorchBatched, c10::DispatchKey::ZeroTensor});
  return tensor.defined() && (tensor.key_set().raw_repr() & c10::DispatchKeySet(kWrappers).raw_repr()) == 0 &&
         tensor.has_storage() && (tensor.is_cpu() || tensor.is_cuda()) && !tensor.is_nested();
}

void note_specimen(const char* name, c10::ArrayRef<c10::IValue> arguments, uint32_t stack) {
  // Of products, only those in half precision on the CPU have a finding.
  if (tries_fixes.load(std::memory_order_relaxed) && watch_of(name) == Watch::kProduct) {
    const at::Tensor& first = arguments[0].toTensor();
    if (!is_plain_tensor(first) || !first.is_cpu() || first.element_size() != 2) return;
  }
  const std::optional<uint64_t> key = specimen_key(name, arguments, stack);
  if (!key || opprof_count_specimen(name, *key) == 0) return;
  std::ostringstream json;
  json.imbue(std::locale::classic());
  json << std::boolalpha << '[';
  for (const c10::IValue& value : arguments)
    write_argument(json << (&value == arguments.begin() ? "" : ","), value);
  json << ']';
  opprof_add_specimen(name, *key, stack, json.str().c_str());
}

}  // namespace opprof::pytorch
