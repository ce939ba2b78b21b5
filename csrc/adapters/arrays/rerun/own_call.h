#pragma once

#include <optional>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/rerun/scratch_arrays.h"
#include "core/call/call.h"

namespace opprof::arrays {

// The program's own call, which must happen once whatever goes wrong around it.
struct OwnCall {
  OpCall op;
  bool is_settled = false;  // it has been made, or an interruption has taken its place

  void run() {
    is_settled = true;
    op.result = op.invocation.call();
  }

  void run(Call& call) {
    call.start();
    run();
    call.stop();
  }

  // `spec` says which arguments are written. Gives why the call ran once, if it did. Empty if it was
  // interrupted.
  std::optional<NoRerunReason> run_with_extra_runs(Call& call, const OpSpec& spec, ScratchArrays& scratch);
};

}  // namespace opprof::arrays
