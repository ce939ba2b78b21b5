#include <set>

#include "adapters/numpy/adapter.h"
#include "adapters/numpy/hooks/callable_hooks.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_numpy(py::module_& module) {
  using arrays::OpSpec;

  const py::class_<OpSpec, std::unique_ptr<OpSpec, py::nodelete>> op_type(module, "OpSpec");
  module.def(
      "op_spec",
      [](std::string library, std::string name, std::string category, std::string model,
         std::string parameters, std::optional<double> flops_per_element, bool repeatable, bool random,
         bool needs_finite_input) {
        const NoRerunReason unless_random = repeatable ? NoRerunReason::kNo : NoRerunReason::kUnsafe;
        return &OpSpec::of({std::move(library), std::move(name), std::move(category), std::move(model),
                            std::move(parameters), flops_per_element,
                            random ? NoRerunReason::kRandom : unless_random, needs_finite_input});
      },
      "library"_a, "name"_a, "category"_a, "model"_a, "parameters"_a, "flops_per_element"_a, "repeatable"_a,
      "random"_a, "needs_finite_input"_a, py::return_value_policy::reference);
  module.def(
      "numpy_attach", [](py::handle numpy, py::handle core) { numpy::attach(numpy.ptr(), core.ptr()); },
      "numpy"_a, "core"_a);
  module.def("numpy_detach", numpy::detach);
  module.def(
      "numpy_hook_ufuncs",
      [](const py::typing::Dict<py::str, py::handle>& modules) {
        for (const auto& entry : modules) numpy::hook_ufuncs_in(entry.second.ptr(), nullptr);
      },
      "modules"_a);
  module.def(
      "numpy_trust_ufuncs",
      [](py::handle module, const std::string& library) {
        static auto& libraries = *new std::set<std::string>;
        numpy::hook_ufuncs_in(module.ptr(), libraries.insert(library).first->c_str());
      },
      "module"_a, "library"_a);
  module.def(
      "numpy_hook_dispatcher",
      [](py::handle function, const OpSpec& op) { numpy::hook_dispatcher(function.ptr(), op); }, "function"_a,
      "op"_a);
  module.def(
      "numpy_hook_c_function",
      [](py::handle function, const OpSpec& op, bool self_is_operand) {
        return numpy::hook_c_function(function.ptr(), op, self_is_operand);
      },
      "function"_a, "op"_a, "self_is_operand"_a);
  module.def(
      "numpy_observed",
      [](py::handle function, const OpSpec& op) {
        return steal_or_throw(numpy::observed(function.ptr(), op));
      },
      "function"_a, "op"_a);
}

}  // namespace opprof
