#include "adapters/cupy/adapter.h"
#include "bindings/bindings.h"
#include "core/session.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_cupy(py::module_& module) {
  using arrays::OpSpec;
  using cupy::Op;

  py::class_<Op, std::unique_ptr<Op, py::nodelete>>(module, "CupyOp")
      .def_property_readonly("address", [](const Op& op) { return reinterpret_cast<uintptr_t>(&op); });
  module.def(
      "cupy_op",
      [](const OpSpec& cost, const OpSpec& repeat, const OpSpec& captured, const std::string& work) {
        return &Op::of(cost, repeat, captured.op, work);
      },
      "cost"_a, "repeat"_a, "captured"_a, "work"_a, py::return_value_policy::reference);
  module.def(
      "cupy_attach",
      [](py::handle module, py::handle can_repeat_fft, py::handle describe,
         const py::typing::Dict<py::handle, py::int_>& known) {
        cupy::attach(module.ptr(), can_repeat_fft.ptr(), describe.ptr(), known.ptr());
      },
      "cupy"_a, "can_repeat_fft"_a, "describe"_a, "known"_a);
  module.def("cupy_detach", cupy::detach);
  module.def(
      "cupy_hook_kernel_type",
      [](const py::type& type) { cupy::hook_kernel_type(reinterpret_cast<PyTypeObject*>(type.ptr())); },
      "kernel_type"_a);
  module.def(
      "cupy_hook_c_function",
      [](py::handle function, const Op& op) { return cupy::hook_c_function(function.ptr(), op); },
      "function"_a, "op"_a);
  module.def(
      "cupy_observed_function",
      [](py::handle function, const Op& op) {
        return steal_or_throw(cupy::observed_function(function.ptr(), op));
      },
      "function"_a, "op"_a);
  module.def(
      "cupy_observed_method",
      [](py::handle function, const Op& op, bool self_is_operand) {
        return steal_or_throw(cupy::observed_method(function.ptr(), op, self_is_operand));
      },
      "function"_a, "op"_a, "self_is_operand"_a);
  module.def(
      "cupy_observed_kernel_call",
      [](py::handle function) { return steal_or_throw(cupy::observed_kernel_call(function.ptr())); },
      "function"_a);
  module.def(
      "set_capturing", [](bool is_capturing) { Session::instance().set_capturing(is_capturing); },
      "is_capturing"_a);
}

}  // namespace opprof
