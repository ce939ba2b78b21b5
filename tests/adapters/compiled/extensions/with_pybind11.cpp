#include <pybind11/numpy.h>

#include <numeric>

namespace py = pybind11;

namespace {

struct Model {};

double total(const py::array_t<double>& values) {
  return std::accumulate(values.data(), values.data() + values.size(), 0.0);
}

}  // namespace

PYBIND11_MODULE(with_pybind11, module) {
  module.def("total", total, py::arg("values"));
  module.def_submodule("inner").def("inner_total", total);
  py::class_<Model>(module, "Model")
      .def(py::init())
      .def("total", [](Model&, const py::array_t<double>& values) { return total(values); });
}
