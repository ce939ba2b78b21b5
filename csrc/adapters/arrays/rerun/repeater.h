#pragma once

#include <optional>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/rerun/stand_ins.h"
#include "adapters/cpython/muted_warnings.h"
#include "core/call/call.h"

namespace opprof::arrays {

// Runs a call again, silently and on scratch memory.
class ScratchRepeater final : public Repeater {
 public:
  ScratchRepeater(const OpCall& call, ScratchArrays& arrays) : call_(call), arrays_(arrays) {}

  uint64_t rerun_key() const override;
  bool can_follow_own_call() const override;
  bool open() override;
  bool prepare_run() override;
  bool run() override;
  void discard_result() override { result_ = {}; }
  void close() override;

  // Why the extra runs were given up, if they were.
  NoRerunReason no_rerun_reason() const { return reason_; }

  // If Ctrl-C or a signal handler raised during the runs, sets that exception again and gives true.
  bool raise_interruption();

 private:
  const OpCall& call_;
  ScratchArrays& arrays_;
  NoRerunReason reason_ = NoRerunReason::kNo;
  std::optional<StandIns> stand_ins_;
  std::optional<python::MutedWarnings> muted_warnings_;
  python::Ref result_;
  python::HeldError interruption_;

  bool give_up_on_error();
};

}  // namespace opprof::arrays
