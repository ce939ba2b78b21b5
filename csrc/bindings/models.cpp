#include "adapters/cpython/models_adapter.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_models(py::module_& module) {
  module.def(
      "models_attach",
      [](const py::bytes& path, py::handle call, py::handle parameter_type) {
        python::attach_models(path, call.ptr(), parameter_type.ptr());
      },
      "path"_a, "call"_a, "parameter_type"_a);
  module.def("models_detach", python::detach_models);
  module.def("models_follow_flags", python::let_models_follow_flags);
}

}  // namespace opprof
