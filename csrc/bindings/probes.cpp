#include "bindings/bindings.h"
#include "platform/system.h"
#include "probes/cpu_probe.h"
#include "probes/gpu_probe.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {
namespace {

using WithoutGil = py::call_guard<py::gil_scoped_release>;

void bind_resources(py::module_& module) {
  py::class_<system::Cache>(module, "DataCache")
      .def_readonly("level", &system::Cache::level)
      .def_readonly("size_bytes", &system::Cache::size_bytes)
      .def_readonly("ways", &system::Cache::ways)
      .def_readonly("line_bytes", &system::Cache::line_bytes)
      .def_readonly("cpus", &system::Cache::cpus);
  module.def("data_caches", [](int cpu) { return system::data_caches(cpu); }, "cpu"_a);
  module.def("allowed_cpus", &system::allowed_cpus);
  module.def("cpu_quota", [] { return system::cpu_quota(); });
  module.def("available_memory_bytes", [] { return system::available_memory_bytes(); });
}

void bind_measurements(const py::module_& module) {
  using probes::Effort;
  using probes::Measurement;
  using probes::Sample;
  py::class_<Effort>(module, "ProbeEffort")
      .def(py::init<int, int64_t, int64_t, bool>(), "repetitions"_a, "sample_ns"_a, "budget_ns"_a,
           "warms_up"_a);
  py::class_<Sample>(module, "ProbeSample")
      .def_readonly("work", &Sample::work)
      .def_readonly("wall_ns", &Sample::wall_ns)
      .def_readonly("cpu_ns", &Sample::cpu_ns);
  py::class_<Measurement>(module, "ProbeMeasurement")
      .def_readonly("way", &Measurement::way)
      .def_readonly("samples", &Measurement::samples)
      .def_readonly("trials", &Measurement::trials);
}

}  // namespace

void bind_probes(py::module_& module) {
  using probes::CpuProbe;
  using probes::Memory;
  using probes::Pattern;
  bind_resources(module);
  bind_measurements(module);

  py::enum_<Pattern>(module, "ProbePattern")
      .value("copy", Pattern::kCopy)
      .value("read", Pattern::kRead)
      .value("write", Pattern::kWrite)
      .value("triad", Pattern::kTriad)
      .value("update", Pattern::kUpdate)
      .value("zero", Pattern::kZero);
  py::class_<CpuProbe>(module, "CpuProbe")
      .def(py::init<std::vector<int>, size_t>(), "cpus"_a, "most_bytes"_a)
      .def_property_readonly("instructions", &CpuProbe::instructions)
      .def("grow", &CpuProbe::grow, "size_bytes"_a, WithoutGil())
      .def("bandwidth", &CpuProbe::bandwidth, "pattern"_a, "size_bytes"_a, "effort"_a, WithoutGil())
      .def("arithmetic", &CpuProbe::arithmetic, "is_float64"_a, "effort"_a, WithoutGil());
  module.def("touch_fresh_pages", &probes::touch_fresh_pages, "size_bytes"_a, "prefers_huge_pages"_a,
             "repetitions"_a, WithoutGil());

  py::enum_<Memory>(module, "ProbeMemory")
      .value("plain", Memory::kPlain)
      .value("pinned", Memory::kPinned)
      .value("managed", Memory::kManaged)
      .value("prefetched", Memory::kPrefetched);
  module.def(
      "probe_transfer",
      [](const gpu::Driver& driver, int source, int destination, Memory memory, size_t size_bytes,
         const probes::Effort& effort) {
        return probes::transfer(driver, {source, destination, memory}, size_bytes, effort);
      },
      "driver"_a, "source"_a, "destination"_a, "memory"_a, "size_bytes"_a, "effort"_a, WithoutGil());
  module.def("free_device_bytes", &probes::free_device_bytes, "driver"_a, "ordinal"_a, WithoutGil());
}

}  // namespace opprof
