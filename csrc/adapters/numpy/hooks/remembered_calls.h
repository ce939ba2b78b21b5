// A loop makes the same short call again and again. Looking its record and cost up takes a fraction of the
// time of working them out. All of it needs the GIL.
#pragma once

#include <array>

#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/ref.h"
#include "base/hash.h"
#include "core/records/record_table.h"
#include "costs/cost.h"
#include "opprof_slot_table.hpp"

namespace opprof::numpy {

// Everything that a call's record and cost depend on, but for its result.
struct CallSignature {
  uint64_t table_id;  // the thread's
  uint64_t operands;  // an OperandHash
  const void* code;   // null if the call is told by its stack
  uint64_t position;  // the scope, and the instruction's offset or the stack

  uint64_t hash() const {
    return ((operands + reinterpret_cast<uintptr_t>(code) + position) * kHashFactorA) >> 48U;
  }
  bool operator==(const CallSignature& other) const {
    return operands == other.operands && table_id == other.table_id && code == other.code &&
           position == other.position;
  }
};

struct RememberedCall {
  CallSignature signature{};
  uint64_t result = 0;  // the OperandHash with the result
  Record* record = nullptr;
  Cost cost;
  python::Ref code;  // held, so that its address cannot come to mean other code
};

// Never destroyed: Python is gone by then.
inline auto& remembered_calls = *new SlotTable<RememberedCall, 2048>;

// How the last call of an op from an instruction went. It only picks the path that the next one tries.
enum class LastCall : uint8_t {
  kNotRemembered,
  kLong,                     // only such calls can afford to have their page faults counted
  kRememberedByInstruction,  // it was in the user's own code, so it tells the line
  kRememberedByStack,        // a package's line stands for whichever line of the user's called it
};

inline LastCall& last_call_at(const python::RunningFrame& frame, OpId op) {
  static std::array<LastCall, 8192> sites{};
  const uintptr_t instruction = (reinterpret_cast<uintptr_t>(frame.code) >> 3U) + (frame.offset >> 1U);
  return sites[(instruction + (uintptr_t{op} * 61)) % sites.size()];
}

}  // namespace opprof::numpy
