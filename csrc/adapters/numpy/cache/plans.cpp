#include "adapters/numpy/cache/plans.h"

#include <map>
#include <string_view>
#include <unordered_map>

#include "adapters/arrays/costs/models.h"
#include "cache_model/recorder.h"
#include "core/profiler_time.h"

namespace opprof::numpy {
namespace {

using Planner = plans::Plan (*)(const OpCall&);

plans::Plan touches_nothing(const OpCall& /*call*/) { return cache::Plan(); }

// Null for an op that is never modelled.
Planner planner_for(const OpSpec& spec, const OpName& op) {
  static const std::map<std::string_view, Planner> by_name = [] {
    std::map<std::string_view, Planner> all{
        {"getitem", plans::getitem}, {"setitem", plans::setitem},
        {"take", plans::take},       {"take_along_axis", plans::take_along_axis},
        {"copyto", plans::copyto},   {"outer", plans::outer}};
    const auto add = [&](Planner planner, std::initializer_list<std::string_view> names) {
      for (const std::string_view name : names) all[name] = planner;
    };
    add(plans::ufunc, {"where", "clip"});
    add(plans::reduction, {"sum", "prod", "max", "min", "amax", "amin", "mean", "any", "all"});
    add(plans::accumulation, {"cumsum", "cumprod"});
    add(plans::search, {"argmax", "argmin"});
    add(plans::copy,
        {"copy", "astype", "array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray"});
    add(plans::reshape, {"reshape", "ravel", "flatten"});
    add(plans::fill, {"fill", "ones", "full", "zeros_like", "ones_like", "full_like"});
    add(plans::concatenate, {"concatenate", "stack", "hstack", "vstack", "column_stack"});
    return all;
  }();
  if (!spec.owns_work) return nullptr;
  if (spec.is_elementwise_ufunc) return plans::ufunc;
  if (const auto found = by_name.find(op.name); found != by_name.end()) return found->second;
  if (spec.model == models::allocate || op.category == "view") return touches_nothing;
  const std::string_view method = std::string_view(op.name).substr(op.name.rfind('.') + 1);
  if (method == "reduce") return plans::reduction;
  if (method == "accumulate") return plans::accumulation;
  return method == "outer" ? plans::outer : nullptr;
}

}  // namespace

void model_cache(const OpCall& call, ThreadState& thread, Record& record) {
  static auto& planners = *new std::unordered_map<const OpSpec*, Planner>;
  const ProfilerTime not_the_programs(thread);
  auto known = planners.find(&call.spec);
  if (known == planners.end()) {
    known =
        planners.emplace(&call.spec, planner_for(call.spec, thread.session().op_name(call.spec.op))).first;
  }
  if (known->second == nullptr) return;
  if (const plans::Plan plan = known->second(call)) cache::record_plan(thread, record, *plan);
}

const Ndarray* plans::plain_array(PyObject* value) {
  if (value == nullptr || !Py_IS_TYPE(value, np.array_type)) return nullptr;
  const auto* array = reinterpret_cast<const Ndarray*>(value);
  // Objects, and strings of any length, lie elsewhere; a structure may hold them.
  const Descr& descr = *array->descr;
  return is_builtin(descr) && descr.type_number != kObjectTypeNumber && descr.kind != 'V' ? array : nullptr;
}

std::optional<int> plans::axis_in(PyObject* value, int rank) {
  const std::optional<int64_t> axis = integer_of(value);
  if (!axis || *axis < -rank || *axis >= rank) return std::nullopt;
  return static_cast<int>(*axis < 0 ? *axis + rank : *axis);
}

}  // namespace opprof::numpy
