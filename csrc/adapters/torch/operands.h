// A call's arguments and results as the cost models see them. It keeps no tensor alive.
#pragma once

#include <ATen/core/ivalue.h>

#include <array>
#include <span>
#include <vector>

#include "opprof.h"
#include "opprof_aten.h"

namespace opprof::pytorch {

// Memory that is used again for every call, and so stops growing.
class Arena {
 public:
  template <class T>
  T* take(size_t count) {
    const size_t words = count * sizeof(T) / sizeof(int64_t);
    const size_t at = std::exchange(used_, used_ + words);
    return reinterpret_cast<T*>(used_ <= block_.size() ? block_.data() + at : spill(words));
  }

  void clear() {
    if (used_ > block_.size()) block_.resize(2 * used_);
    spill_.clear();
    used_ = 0;
  }

 private:
  [[gnu::noinline]] int64_t* spill(size_t words) { return spill_.emplace_back(words).data(); }

  std::vector<int64_t> block_ = std::vector<int64_t>(256);
  std::vector<std::vector<int64_t>> spill_;
  size_t used_ = 0;
};

// What a tensor is, from the most ordinary to the least.
enum class Form : uint8_t { kPlain, kQuantized, kMeta, kSparse, kNested, kForeign, kSubclass, kOther };

constexpr int64_t kMostAxes = 64;

// By value: in PyTorch 2.6 the method is not const.
inline uint64_t bits_of(c10::DispatchKeySet keys) { return keys.raw_repr(); }

inline const uint64_t kPlainKeys =
    c10::DispatchKeySet({c10::DispatchKey::Dense, c10::DispatchKey::AutogradFunctionality,
                         c10::DispatchKey::ADInplaceOrView, c10::DispatchKey::Conjugate,
                         c10::DispatchKey::Negative})
        .raw_repr() |
    bits_of(c10::autocast_dispatch_keyset) | c10::full_backend_mask;

// Only the keys are asked: a subclass may run Python code to give its sizes or its device.
[[gnu::always_inline]] inline Form form_of(const c10::TensorImpl& tensor) {
  if ((tensor.key_set().raw_repr() & ~kPlainKeys) == 0) {
    if (!tensor.has_storage() || tensor.dim() > kMostAxes) return Form::kOther;
    if (tensor.is_cpu() || tensor.is_cuda()) return Form::kPlain;
    return tensor.is_meta() ? Form::kMeta : Form::kForeign;
  }
  if (tensor.key_set().has(c10::DispatchKey::Python)) return Form::kSubclass;
  if (tensor.is_sparse() || tensor.is_sparse_compressed()) return Form::kSparse;
  if (tensor.is_nested()) return Form::kNested;
  // Some pack several items into a byte, which their sizes do not show.
  const bool has_whole_items = tensor.dtype() != c10::kQUInt4x2 && tensor.dtype() != c10::kQUInt2x4;
  return tensor.is_quantized() && has_whole_items && tensor.dim() <= kMostAxes ? Form::kQuantized
                                                                               : Form::kOther;
}

// Read as constant, so that a copy-on-write storage stays shared.
inline uintptr_t address_of(const c10::TensorImpl& plain) {
  return reinterpret_cast<uintptr_t>(plain.unsafe_storage().data()) +
         (static_cast<uintptr_t>(plain.storage_offset()) * plain.dtype().itemsize());
}

// A template, since the name differs between versions of PyTorch.
template <class Slot>
const void* python_object(Slot* slot) {
  if constexpr (requires { slot->load_pyobj(); }) {
    return slot->load_pyobj();
  } else {
    return slot->_unchecked_untagged_pyobj();
  }
}

class Operands {
 public:
  void clear();
  void read_arguments(c10::ArrayRef<c10::IValue> arguments);
  void read_results(c10::ArrayRef<c10::IValue> results);

  const opprof_aten_call& call() const { return call_; }
  const std::array<opprof_dtype, 4>& dtypes() const { return dtypes_; }
  c10::DispatchKeySet keys() const { return keys_; }
  Form form() const { return form_; }  // the least ordinary among them
  bool runs_python() const { return keys_.has(c10::DispatchKey::Python); }
  bool has_subclass() const { return has_subclass_; }  // also one that ATen does not know of
  bool has_gradients() const { return has_gradients_; }
  int64_t largest_bytes() const { return largest_bytes_; }
  const std::optional<c10::Device>& gpu() const { return gpu_; }

 private:
  opprof_aten_value* read_all(c10::ArrayRef<c10::IValue> values);
  // These two write in place: copying what was just stored field by field stalls the processor.
  void read(const c10::IValue& value, opprof_aten_value& described);
  void read_tensor(const c10::TensorImpl& tensor, opprof_aten_tensor& described);
  opprof_aten_value read_list(c10::ArrayRef<c10::IValue> items);
  void read_packed_weights(const c10::IValue& value, opprof_aten_value* described);
  void note_device(c10::Device device);
  void note_dtype(Form form, c10::ScalarType type);

  Arena arena_;
  opprof_aten_call call_{};
  std::array<opprof_dtype, 4> dtypes_{};
  c10::DispatchKeySet keys_;
  Form form_ = Form::kPlain;
  bool has_subclass_ = false;
  bool has_gradients_ = false;
  int64_t largest_bytes_ = 0;
  std::optional<c10::Device> gpu_;
};

}  // namespace opprof::pytorch
