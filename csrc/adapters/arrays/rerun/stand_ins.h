#pragma once

#include <vector>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/rerun/scratch_arrays.h"
#include "adapters/arrays/values.h"

namespace opprof::arrays {

// Scratch arrays that take the place of whatever a call writes. The program's arrays are only ever read:
// saving and restoring them would undo another thread's writes.
class StandIns {
 public:
  // For a call that passed check_arguments. No exception is left set.
  NoRerunReason make(const OpCall& call, ScratchArrays& arrays);

  // Copies in what the op both reads and writes: a sorted array sorts faster. False with an exception set.
  bool refresh(ScratchArrays& arrays);

  // The call, on the stand-ins.
  PyObject* call() const { return rewritten_.call(); }

 private:
  struct StandIn {
    python::Ref original;
    python::Ref scratch;
    bool is_read;
  };

  NoRerunReason add(PyObject* original, Role role, const OpCall& call, ScratchArrays& arrays);
  NoRerunReason add_assigned_region(const OpCall& call, ScratchArrays& arrays);
  NoRerunReason check_overlap(PyObject* input);
  python::Ref rewrite(PyObject* value) const;

  std::vector<StandIn> stand_ins_;
  python::RewrittenInvocation rewritten_;
};

}  // namespace opprof::arrays
