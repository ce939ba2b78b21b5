// A call's arguments and results as the cost models see them. It keeps no tensor alive.
#pragma once

#include <ATen/core/ivalue.h>

#include <array>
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
enum class Form : uint8_t { kPlain, kMeta, kSparse, kNested, kQuantized, kForeign, kSubclass, kOther };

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
  int64_t largest_bytes() const { return largest_bytes_; }
  const std::optional<c10::Device>& gpu() const { return gpu_; }

 private:
  const opprof_aten_value* read_all(c10::ArrayRef<c10::IValue> values);
  // These two write in place: copying what was just stored field by field stalls the processor.
  void read(const c10::IValue& value, opprof_aten_value& described);
  void read_tensor(const c10::TensorImpl& tensor, opprof_aten_tensor& described);
  opprof_aten_value read_list(c10::ArrayRef<c10::IValue> items);
  void note_device(c10::Device device);
  void note_dtype(Form form, c10::ScalarType type);

  Arena arena_;
  opprof_aten_call call_{};
  std::array<opprof_dtype, 4> dtypes_{};
  c10::DispatchKeySet keys_;
  Form form_ = Form::kPlain;
  int64_t largest_bytes_ = 0;
  std::optional<c10::Device> gpu_;
};

}  // namespace opprof::pytorch
