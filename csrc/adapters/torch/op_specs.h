// What is worked out once for each op.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model_calls.h"
#include "opprof.h"
#include "opprof_aten.h"

namespace opprof::pytorch {

enum class Role : uint8_t {
  kOperator,     // it has a schema
  kCollective,   // an operator that talks to other processes
  kFunction,     // a named stretch of PyTorch's own code
  kOpaque,       // the same, but what runs inside has no rows
  kEvaluation,   // autograd's work around one node
  kCompiled,     // it launches kernels that are no ops
  kBookkeeping,  // it has no row
};

// What a function with no tensors among its arguments may do on a GPU.
enum class GpuUse : uint8_t {
  kNone,
  kLaunches,
  kReplays,
  kAwaitsCollective,  // it makes the stream wait, and not the host
  kSynchronizes,
};

// How an op goes through memory.
enum class Walk : uint8_t { kUnknown, kElementwise, kFill, kCopy, kReduction, kGather };

struct OpSpec {
  opprof_op op = 0;
  GpuUse gpu_use = GpuUse::kNone;
  Role role = Role::kFunction;
  const opprof_aten_model* model = nullptr;
  opprof_aten_work work = OPPROF_ATEN_OTHER_WORK;
  size_t arguments = 0;
  size_t inputs = 0;  // the arguments before `out=`
  size_t results = 0;
  bool is_composite = false;       // it has no kernel, and only calls other ops
  bool has_own_kernel = false;     // in C++, so the ops that it calls are its helpers
  bool depends_on_values = false;  // the sizes of its results do, or what its caller does next
  Watch watch = Watch::kNo;
  bool is_copy = false;
  bool is_power = false;
  bool reads_an_item = false;
  c10::DispatchKeySet autocast_keys;

  // For extra runs.
  std::optional<c10::OperatorHandle> handle;
  std::vector<size_t> written;
  bool is_random = false;
  std::optional<size_t> generator_at;
  std::optional<size_t> dropout_at;

  // For the cache model.
  Walk walk = Walk::kUnknown;
  std::optional<size_t> axis_at;
  std::optional<size_t> mask_at;
};

// Of a gather: `index_select(source, dim, indices)`, or `embedding(source, indices)`.
inline size_t indices_at(const OpSpec& spec) { return spec.axis_at.value_or(0) + 1; }

// Whether `torch.library` has given the op a kernel that this call can reach. It takes microseconds to tell.
bool has_python_kernel(const c10::OperatorHandle& op, bool on_gpu);

// Each thread has its own, so that it takes no lock.
class OpSpecs {
 public:
  const OpSpec& of(const at::RecordFunction& function) {
    const auto known = aten_ops_.find(function.name());
    return known != aten_ops_.end() ? *known->second : find(function);
  }
  const OpSpec& named(std::string_view name);

 private:
  const OpSpec& find(const at::RecordFunction& function);

  std::unordered_map<uint64_t, OpSpec> specs_;
  ska::flat_hash_map<const void*, const OpSpec*> aten_ops_;  // by the address of the schema's name
};

}  // namespace opprof::pytorch
