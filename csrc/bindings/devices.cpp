#include "activity/tracer.h"
#include "bindings/bindings.h"
#include "core/peek.h"
#include "core/session.h"
#include "device/gpu_device.h"
#include "platform/system.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_devices(py::module_& module) {
  using gpu::Driver;
  using gpu::Facts;
  using gpu::GpuDevice;
  using gpu::Vendor;

  py::register_exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError);
  py::class_<Facts>(module, "GpuFacts")
      .def_readonly("model", &Facts::model)
      .def_readonly("memory_bytes", &Facts::memory_bytes)
      .def_readonly("l2_bytes", &Facts::l2_bytes)
      .def_readonly("last_cache_bytes", &Facts::last_cache_bytes)
      .def_readonly("peak_bytes_per_second", &Facts::peak_bytes_per_second);
  py::class_<Driver, std::unique_ptr<Driver, py::nodelete>>(module, "GpuDriver")
      .def_readonly("library", &Driver::library)
      .def_readonly("devices", &Driver::devices)
      .def("version", &Driver::version_text)
      .def(
          "facts",
          [](const Driver& driver, int ordinal) { return GpuDevice::of(driver.vendor, ordinal).facts(); },
          "ordinal"_a)
      .def(
          "copy_bytes_per_second",
          [](const Driver& driver, int ordinal, int64_t traffic_bytes) {
            const std::optional<Peek> peek =
                measure_peek(GpuDevice::of(driver.vendor, ordinal), traffic_bytes);
            return peek ? std::optional(peek->bytes_per_second) : std::nullopt;
          },
          "ordinal"_a, "traffic_bytes"_a);
  module.def("cuda_driver", [] { return &Driver::of(Vendor::kCuda); }, py::return_value_policy::reference);
  module.def("hip_driver", [] { return &Driver::of(Vendor::kHip); }, py::return_value_policy::reference);
  module.def("check_cupti", activity::check_cupti);
  module.def("set_other_profiler", activity::set_other_profiler, "name"_a);
  module.def("set_longest_device_wait_ms", activity::set_longest_device_wait_ms, "wait_ms"_a);
  module.def(
      "set_package_folders",
      [](const std::vector<py::bytes>& folders) {
        activity::set_package_folders({folders.begin(), folders.end()});
      },
      "folders"_a);
  module.def("clock_cost_ns", [] { return Session::instance().clock().cost_ns(); });
  module.def("largest_cache_bytes", [] { return system::largest_cache_bytes(); });
}

}  // namespace opprof
