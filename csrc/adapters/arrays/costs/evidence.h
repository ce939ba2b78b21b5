// Adds to a call's record the counters that findings rest on. It needs the GIL.
#pragma once

#include "adapters/arrays/op_spec.h"
#include "core/call/description.h"
#include "core/records/record_table.h"
#include "opprof_evidence.h"

namespace opprof::arrays {

bool add_evidence_of_large_call(const OpCall& call, const Description& description, Record& record);

// For a call that succeeded. False if no call with its OperandHash has any evidence.
inline bool add_evidence(const OpCall& call, const Description& description, Record& record) {
  const Cost& cost = description.cost;
  return cost.known_bytes_in() + cost.known_bytes_out() >= evidence::kLeastCallBytes &&
         add_evidence_of_large_call(call, description, record);
}

}  // namespace opprof::arrays
