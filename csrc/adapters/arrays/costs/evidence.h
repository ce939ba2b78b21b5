// Adds to a call's record the counters that findings rest on. It needs the GIL.
#pragma once

#include "adapters/arrays/costs/models.h"
#include "adapters/arrays/op_spec.h"
#include "core/call/description.h"
#include "core/records/record_table.h"
#include "opprof_evidence.h"

namespace opprof::arrays {

bool add_evidence_of_large_call(const OpCall& call, const Description& description, Record& record);
void add_operands(const OpCall& call, const Description& description, Record& record);
// For any call, a relay too.
void note_foreign_arguments(const OpCall& call, Record& record);
// Which level of memory a large call's operands came from.
void add_sources(const OpCall& call, Record& record);
bool searches_large_table(const OpCall& call);

inline bool is_large(const Cost& cost) {
  return cost.known_bytes_in() + cost.known_bytes_out() >= evidence::kLeastCallBytes;
}

// For a call that succeeded. False if later calls with its OperandHash need only `add_sources`.
inline bool add_evidence(const OpCall& call, const Description& description, Record& record) {
  if (is_large(description.cost)) return add_evidence_of_large_call(call, description, record);
  // A search or a gather reads few bytes, unless it first has to convert its table.
  if ((call.spec.model == models::lookup || call.spec.model == models::gather) && searches_large_table(call))
    add_operands(call, description, record);
  return false;
}

}  // namespace opprof::arrays
