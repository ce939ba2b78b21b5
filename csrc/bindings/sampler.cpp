#include "adapters/cpython/code_owners.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/sampling.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_sampler(py::module_& module) {
  module.def("unsupported_interpreter", []() -> std::optional<std::string> {
    const char* const reason = python::unsupported_interpreter();
    return reason != nullptr ? std::optional<std::string>(reason) : std::nullopt;
  });
  module.def(
      "set_folders",
      [](const std::vector<py::str>& package_folders, const py::str& profiler_folder) {
        std::vector<std::string> folders;
        folders.reserve(package_folders.size());
        for (const py::str& folder : package_folders) folders.push_back(python::to_utf8(folder.ptr()));
        python::set_folders(folders, python::to_utf8(profiler_folder.ptr()));
      },
      "package_folders"_a, "profiler_folder"_a);
  module.def("set_own_packages", python::set_own_packages, "names"_a);
  module.def("why_not_sampling", python::why_not_sampling);
  module.def("make_sampler_follow_session", python::make_sampler_follow_session);
  module.def("stop_sampler_before_fork", python::stop_sampler_before_fork);
  module.def("restart_sampler_in_parent", python::restart_sampler_in_parent);
}

}  // namespace opprof
