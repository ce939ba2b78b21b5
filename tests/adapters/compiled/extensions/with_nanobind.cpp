#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <numeric>

namespace nb = nanobind;

namespace {

struct Model {};
using Vector = nb::ndarray<double, nb::c_contig>;

double total(const Vector& values) {
  return std::accumulate(values.data(), values.data() + values.size(), 0.0);
}

}  // namespace

NB_MODULE(with_nanobind, module) {
  module.def("total", total, nb::arg("values"));
  module.def_submodule("inner").def("inner_total", total);
  nb::class_<Model>(module, "Model").def(nb::init<>()).def("total", [](Model&, const Vector& values) {
    return total(values);
  });
}
