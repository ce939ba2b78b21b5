#include "adapters/cpython/code_owners.h"

#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_code_owners(py::module_& module) {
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
  module.def(
      "add_library_prefix",
      [](const py::str& prefix) { python::add_library_prefix(python::to_utf8(prefix.ptr())); }, "prefix"_a);
  module.def(
      "set_launcher_file",
      [](const py::str& path) { python::set_launcher_file(python::to_utf8(path.ptr())); }, "path"_a);
}

}  // namespace opprof
