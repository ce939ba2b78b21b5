#include "adapters/cpython/torch_adapter.h"
#include "adapters/cpython/torch_origins.h"
#include "adapters/torch/link.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_torch(py::module_& module) {
  using python::TorchRow;

  module.def(
      "torch_attach",
      [](const py::bytes& path, py::handle call, py::handle queue_callback, py::handle kernels) {
        python::attach_torch(path, call.ptr(), queue_callback.ptr(), kernels.ptr());
      },
      "path"_a, "call"_a, "queue_callback"_a, "kernels"_a);
  module.def("torch_detach", python::detach_torch);
  module.def("torch_expect_gpu", python::expect_torch_gpu);
  py::class_<TorchRow>(module, "TorchCompilation")
      .def(py::init([](bool is_again) {
             return std::make_unique<TorchRow>(is_again ? pytorch::kRecompilation : pytorch::kCompilation);
           }),
           "is_again"_a)
      .def("end", &TorchRow::end, "failed"_a);
  module.def(
      "torch_observed_wait",
      [](py::handle method) {
        const py::object wait = steal_or_throw(python::observed_as_torch_row(method.ptr(), pytorch::kWait));
        return steal_or_throw(PyInstanceMethod_New(wait.ptr()));
      },
      "method"_a);
  module.def(
      "torch_observed_kernel",
      [](py::handle kernel, std::string name) {
        return steal_or_throw(python::observed_as_torch_row(kernel.ptr(), std::move(name)));
      },
      "kernel"_a, "name"_a);
  module.def(
      "torch_set_origin",
      [](const py::dict& generated, int line, const std::optional<python::SourceLine>& source,
         const python::LayerNames& layers) { python::set_origin(generated.ptr(), line, source, layers); },
      "generated"_a, "line"_a, "source"_a, "layers"_a);
}

}  // namespace opprof
