#include "bindings/bindings.h"
#include "settings/flags.h"
#include "settings/output_path.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

// Paths cross as bytes, since a file's name need not be UTF-8.
void bind_settings(py::module_& module) {
  using settings::Output;
  module.def("parse_flag", settings::parse_flag, "name"_a, "text"_a);
  module.def("launcher_rank", [] {
    const settings::JobRank job = settings::launcher_rank();
    return std::pair(job.rank, job.world_size);
  });
  module.attr("CLAIMS_VARIABLE") = settings::kClaimsVariable;
  module.def(
      "with_claim",
      [](const py::bytes& claims, const py::bytes& path) {
        return py::bytes(settings::with_claim(claims, path));
      },
      "claims"_a, "path"_a);
  module.def(
      "with_suffix",
      [](const py::bytes& path, const std::string& suffix) {
        return py::bytes(settings::with_suffix(path, suffix));
      },
      "path"_a, "suffix"_a);
  py::class_<Output>(module, "Output")
      .def(py::init([](const py::bytes& pattern, const py::bytes& folder, int64_t pid,
                       std::optional<int> rank, std::optional<int> world_size, bool is_one_of_many) {
             return Output{pattern, folder, pid, {rank, world_size}, is_one_of_many};
           }),
           "pattern"_a, "current_folder"_a, "pid"_a, "rank"_a, "world_size"_a, "is_one_of_many"_a)
      .def("filled", [](const Output& output) { return py::bytes(output.filled()); })
      .def("is_folder", &Output::is_folder)
      .def("has_field", &Output::has_field, "letter"_a)
      .def(
          "path",
          [](const Output& output, const py::bytes& claims) { return py::bytes(output.path(claims)); },
          "claims"_a);
}

}  // namespace opprof
