#include "op_specs.h"

#include <sstream>
#include <string>

#include "link.h"

namespace opprof::pytorch {
namespace {

Role role_of_function(std::string_view name) {
  if (name.starts_with("autograd::engine::evaluate_function: ")) return Role::kEvaluation;
  if (name.starts_with("Torch-Compiled Region") || name == "CompiledFunctionBackward") return Role::kCompiled;
  return name == kCompilation || name == kRecompilation || name == kWait || name.starts_with("cpp_fused")
             ? Role::kOpaque
             : Role::kFunction;
}

Role role_of_operator(std::string_view name) {
  if (name.starts_with("profiler::")) return Role::kBookkeeping;
  return name.starts_with("c10d::") || name.starts_with("_c10d_functional::") ? Role::kCollective
                                                                              : Role::kOperator;
}

GpuUse gpu_use_of(std::string_view name, Role role) {
  if (role == Role::kCompiled) return GpuUse::kLaunches;
  if (name == kReplay) return GpuUse::kReplays;
  if (name == kSynchronize) return GpuUse::kSynchronizes;
  return name == kWait || name == kWaitInBackward ? GpuUse::kAwaitsCollective : GpuUse::kNone;
}

OpSpec describe_function(std::string_view name) {
  OpSpec spec;
  spec.op = opprof_define_library_op("torch", std::string(name).c_str(),
                                     name == kSynchronize ? "barrier" : nullptr);
  spec.role = role_of_function(name);
  spec.gpu_use = gpu_use_of(name, spec.role);
  return spec;
}

void read_arguments(const c10::FunctionSchema& schema, OpSpec& spec) {
  for (const c10::Argument& argument : schema.arguments()) {
    const size_t at = spec.arguments++;
    const std::string& name = argument.name();
    // Batch norm updates its running statistics without saying so.
    if (schema.is_mutable({c10::SchemaArgType::input, at}) || name == "running_mean" ||
        name == "running_var") {
      spec.written.push_back(at);
    }
    if (!argument.is_out()) spec.inputs = at + 1;
    if (name == "generator") spec.generator_at = at;
    if (name == "dropout_p") spec.dropout_at = at;
    if (name == "dim") spec.axis_at = at;
    if (name == "mask" || name == "condition") spec.mask_at = at;
  }
}

Walk walk_of(const OpSpec& spec, std::string_view name) {
  if (spec.model == nullptr || spec.is_random || spec.generator_at) return Walk::kUnknown;
  name.remove_prefix(std::string_view("aten::").size());
  const auto is_among = [name](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (is_among({"fill_", "zero_", "scalar_tensor"})) return Walk::kFill;
  if (is_among({"copy_", "clone", "_to_copy"})) return Walk::kCopy;
  if (is_among({"sum", "nansum", "prod", "mean", "amax", "amin", "max", "min"})) return Walk::kReduction;
  if (is_among({"index_select", "embedding"})) return Walk::kGather;
  // These count as elementwise for their costs, but are not one pass over operands that broadcast.
  const bool is_other = is_among({"fill", "zero", "masked_fill", "arange", "linspace", "logspace"}) ||
                        name.starts_with("cum") || name.starts_with("_fused_") ||
                        name.starts_with("binary_cross_entropy") ||
                        name.find("_loss") != std::string_view::npos;
  return spec.work == OPPROF_ATEN_ELEMENTWISE && !is_other ? Walk::kElementwise : Walk::kUnknown;
}

bool has_own_kernel(const c10::OperatorHandle& op) {
  const std::string& name = op.schema().name();
  // These do little but call a layer's products and norms.
  if (name == "aten::_native_multi_head_attention" || name == "aten::_transformer_encoder_layer_fwd")
    return false;
  const auto has = [&op](c10::DispatchKey key) { return op.hasKernelForDispatchKey(key); };
  const bool is_generic = has(c10::DispatchKey::CompositeImplicitAutograd) ||
                          has(c10::DispatchKey::CompositeExplicitAutograd) ||
                          has(c10::DispatchKey::CompositeExplicitAutogradNonFunctional);
  // An extension's op may be a whole model, whose ops should keep their rows.
  const bool is_pytorchs = name.starts_with("aten::") || name.starts_with("quantized::") ||
                           name.starts_with("mkldnn::") || name.starts_with("onednn::") ||
                           name.starts_with("mkl::");
  return is_pytorchs && (has(c10::DispatchKey::CPU) || !is_generic);
}

OpSpec describe_operator(const c10::OperatorHandle& handle) {
  const std::string& name = handle.schema().name();
  OpSpec spec;
  spec.op = opprof_define_library_op("torch", name.c_str(), nullptr);
  spec.role = role_of_operator(name);
  spec.model = opprof_aten_find_model(name.c_str());
  spec.work = opprof_aten_work_of(spec.model);
  spec.results = handle.schema().returns().size();
  // Such as `zeros_like`, which allocates and fills, and never reads its argument.
  const bool is_factory =
      name.starts_with("aten::new_") || (name.starts_with("aten::") && name.ends_with("_like"));
  spec.is_composite =
      is_factory || handle.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
  spec.watch = watch_of(name);
  spec.is_copy = name == "aten::copy_" || name == "aten::_to_copy";
  spec.is_power = name == "aten::pow" || name == "aten::pow_";
  spec.reads_an_item = name == "aten::_local_scalar_dense";
  spec.has_own_kernel = has_own_kernel(handle);
  // `where(mask)` and `index` with `out=` lack the tag.
  spec.depends_on_values = handle.hasTag(at::Tag::dynamic_output_shape) ||
                           handle.hasTag(at::Tag::data_dependent_output) || name == "aten::index" ||
                           (name == "aten::where" && handle.schema().arguments().size() == 1);
  spec.is_random = handle.hasTag(at::Tag::nondeterministic_seeded);
  read_arguments(handle.schema(), spec);
  spec.walk = walk_of(spec, name);
  // Another library's op may be unregistered while we hold it.
  if (!name.starts_with("aten::")) return spec;
  spec.handle = handle;
  for (const c10::DispatchKey key : {c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA}) {
    if (handle.hasKernelForDispatchKey(key)) spec.autocast_keys = spec.autocast_keys.add(key);
  }
  return spec;
}

uint64_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

template <class Function>
uint64_t hash_of_overload(const Function& function) {
  if constexpr (requires { function.overload_name(); }) {
    return hash_of(function.overload_name());
  } else {
    return hash_of(function.operator_name().value_or(c10::OperatorName("", "")).overload_name);
  }
}

}  // namespace

// A kernel from `torch.library` has no C++ signature. One may come or go at any time, and only the dump
// tells.
bool has_python_kernel(const c10::OperatorHandle& op, bool on_gpu) {
  std::istringstream lines(op.dumpState());
  for (std::string line; std::getline(lines, line);) {
    if (line.find(":: (none) [") != std::string::npos && can_reach(line.substr(0, line.find(':')), on_gpu))
      return true;
  }
  return false;
}

// By the text: only the name of one of ATen's own operators has a lasting address.
const OpSpec& OpSpecs::find(const at::RecordFunction& function) {
  const uint64_t hash = hash_of(function.name()) + (3 * hash_of_overload(function));
  if (const auto known = specs_.find(hash); known != specs_.end()) return known->second;
  const std::optional<c10::OperatorName> name = function.operator_name();
  const auto handle = name ? c10::Dispatcher::singleton().findSchema(*name) : std::nullopt;
  const OpSpec& spec = specs_[hash] =
      handle ? describe_operator(*handle) : describe_function(function.name());
  if (spec.handle) aten_ops_[function.name()] = &spec;
  return spec;
}

const OpSpec& OpSpecs::named(std::string_view name) {
  const auto known = specs_.find(hash_of(name));
  return known != specs_.end() ? known->second : specs_[hash_of(name)] = describe_function(name);
}

}  // namespace opprof::pytorch
