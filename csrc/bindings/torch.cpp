#include "adapters/cpython/torch_adapter.h"
#include "adapters/torch/link.h"
#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_torch(py::module_& module) {
  using python::TorchRow;

  module.def(
      "torch_attach",
      [](const py::bytes& path, py::handle call, py::handle queue_callback) {
        python::attach_torch(path, call.ptr(), queue_callback.ptr());
      },
      "path"_a, "call"_a, "queue_callback"_a);
  module.def("torch_detach", python::detach_torch);
  module.def("torch_expect_gpu", python::expect_torch_gpu);
  py::class_<TorchRow>(module, "TorchCompilation")
      .def(py::init([] { return std::make_unique<TorchRow>(pytorch::kCompilation); }))
      .def("end", &TorchRow::end, "failed"_a);
  // Native, since `torch.compile` would trace a wrapper that was written in Python.
  module.def(
      "torch_observed_wait",
      [](py::object method) {
        const py::cpp_function wait(
            [method = std::move(method)](const py::args& arguments, const py::kwargs& keywords) {
              TorchRow row(pytorch::kWait);
              py::object result = method(*arguments, **keywords);
              row.end(false);
              return result;
            });
        return steal_or_throw(PyInstanceMethod_New(wait.ptr()));
      },
      "method"_a);
}

}  // namespace opprof
