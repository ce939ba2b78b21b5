// The counters that findings rest on.
#pragma once

#include "op_specs.h"
#include "operands.h"
#include "opprof_evidence.h"
#include "opprof_operands.h"

namespace opprof::pytorch {

// One thread's.
class Evidence {
 public:
  // Points `work` at counters that hold until the next call. `line` is 0 if no line made the call itself.
  void add_to(opprof_work& work, const OpSpec& spec, const Operands& operands, uint32_t line);

  // Whether the last call had evidence that a repeat of it must add too. Its operands need be told only once.
  bool may_differ() const { return may_differ_; }

  // Bytes that a call moves between the host and a GPU.
  void add_transfer(opprof_work& work, bool to_host);

 private:
  void add(const char* name, int64_t amount);
  void count(const char* name, int64_t amount);  // what a repeat of the call need not add again
  void add_marks(const Operands& operands);
  void add_operands(const OpSpec& spec, const opprof_aten_call& call, uint64_t site);
  void follow_results(const OpSpec& spec, const opprof_aten_call& call, uint32_t line);

  evidence::RecentResults results_;
  evidence::OperandCounters operand_counters_;
  ska::flat_hash_map<const char*, opprof_counter> counters_;
  std::vector<opprof_aten_tensor> walked_;
  std::vector<opprof_count> counts_;
  bool may_differ_ = false;
};

}  // namespace opprof::pytorch
