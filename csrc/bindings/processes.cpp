#include "adapters/cpython/communication.h"
#include "adapters/cpython/termination.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_processes(py::module_& module) {
  module.def(
      "watch_for_termination",
      [](const py::typing::Callable<void()>& last_words, int lifeline_fd) {
        python::watch_for_termination(last_words.ptr(), lifeline_fd);
      },
      "last_words"_a, "lifeline_fd"_a);
  module.def("end_process", python::end_process);
  module.def(
      "hook_communication",
      [](const py::object& method, const std::string& name, const std::string& category) {
        return python::hook_communication(method.ptr(), name, category);
      },
      "method"_a, "name"_a, "category"_a);
  module.def("unhook_communication", python::unhook_communication);
}

}  // namespace opprof
