// Adds to a call's record the counters that findings rest on. It needs the GIL.
#pragma once

#include "adapters/arrays/op_spec.h"
#include "core/call/description.h"
#include "core/records/record_table.h"
#include "opprof_evidence.h"

namespace opprof::arrays {

void add_evidence_of_large_call(const OpCall& call, const Description& description, Record& record);

inline void add_evidence(const OpCall& call, const Description& description, Record& record) {
  const Cost& cost = description.cost;
  if (cost.known_bytes_in() + cost.known_bytes_out() >= evidence::kLeastCallBytes && !description.failed) {
    add_evidence_of_large_call(call, description, record);
  }
}

}  // namespace opprof::arrays
