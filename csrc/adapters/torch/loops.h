// Describes the loops of a CPU op to the cache model.
#pragma once

#include "op_specs.h"
#include "operands.h"
#include "opprof_cache.h"

namespace opprof::pytorch {

// One thread's.
class Loops {
 public:
  // Null if the op is not modelled. It holds until the next call, and while `operands` do.
  const opprof_loops* of(const OpSpec& spec, const Operands& operands, const opprof_work& work);

 private:
  bool add_elementwise(const OpSpec& spec, const opprof_aten_call& call, const opprof_aten_tensor& result);
  bool add_copy(const OpSpec& spec, const opprof_aten_call& call, const opprof_aten_tensor& result);
  bool add_reduction(const OpSpec& spec, const opprof_aten_call& call, const opprof_aten_tensor& result);
  bool add_gather(const OpSpec& spec, const opprof_aten_call& call, const opprof_aten_tensor& result);
  void add(const opprof_aten_tensor& tensor, bool is_written);

  opprof_loops loops_{};
  std::vector<opprof_operand> operands_;
  std::vector<int64_t> reduced_dims_;
  std::vector<int64_t> reduced_strides_;
};

}  // namespace opprof::pytorch
