#include <pybind11/pybind11.h>

#include "adapters/cpython/embedder.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/muted_warnings.h"
#include "bindings/bindings.h"

// Importing it must not turn the GIL on in a free-threaded build, where nothing is hooked.
PYBIND11_MODULE(_native, module, pybind11::mod_gil_not_used()) {
  module.doc() = "The binding to opprof's core and adapters. It is no public interface.";
  opprof::python::GilWatch::calibrate();
  if (!opprof::python::MutedWarnings::prepare()) throw pybind11::error_already_set();
  opprof::python::become_embedder();
  opprof::bind_session(module);
  opprof::bind_settings(module);
  opprof::bind_code_owners(module);
  opprof::bind_blocks(module);
  opprof::bind_processes(module);
  opprof::bind_cache(module);
  opprof::bind_collector(module);
  opprof::bind_numpy(module);
  opprof::bind_compiled(module);
  opprof::bind_sampler(module);
  opprof::bind_cupy(module);
  opprof::bind_devices(module);
  opprof::bind_probes(module);
  opprof::bind_aten(module);
  opprof::bind_torch(module);
  opprof::bind_models(module);
}
