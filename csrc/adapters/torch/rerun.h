// Runs an op again through the dispatcher, below autograd, on scratch copies of what it writes.
#pragma once

#include <c10/util/Exception.h>

#include <vector>

#include "op_specs.h"
#include "operands.h"

namespace opprof::pytorch {

// Why a call must run only once, or OPPROF_ONCE_DEFAULT.
uint8_t reason_to_run_once(const OpSpec& spec, const Operands& operands,
                           c10::ArrayRef<c10::IValue> arguments);

class Rerun final : private c10::WarningHandler {
 public:
  Rerun(const OpSpec& spec, const Operands& operands, c10::ArrayRef<c10::IValue> arguments);

  void before(opprof_call* call) { opprof_repeat_before(call, &repeater_); }
  void after(opprof_call* call) { opprof_repeat_after(call, &repeater_); }
  bool is_overridden() const { return is_overridden_; }

 private:
  template <bool (Rerun::*kStep)()>
  static int attempt(void* data) noexcept;

  bool open();
  bool prepare();
  bool run();
  bool close();
  bool refresh(at::Tensor& scratch, const at::Tensor& original, bool is_read);
  void process(const c10::Warning& warning) override;

  const OpSpec& spec_;
  opprof_repeater repeater_;
  std::vector<c10::IValue> arguments_;
  std::vector<c10::IValue> stack_;
  std::vector<at::Tensor> scratch_;
  int64_t scratch_bytes_ = 0;
  c10::IValue generator_;
  int runs_ = 0;
  bool is_on_gpu_;
  bool is_overridden_ = false;
  std::vector<c10::Warning> unrepeated_warnings_;
};

}  // namespace opprof::pytorch
