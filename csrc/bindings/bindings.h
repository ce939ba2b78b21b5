#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/typing.h>

namespace opprof {

void bind_session(pybind11::module_& module);
void bind_settings(pybind11::module_& module);
void bind_code_owners(pybind11::module_& module);
void bind_blocks(const pybind11::module_& module);
void bind_processes(pybind11::module_& module);
void bind_cache(pybind11::module_& module);
void bind_collector(pybind11::module_& module);
void bind_numpy(pybind11::module_& module);
void bind_compiled(pybind11::module_& module);
void bind_sampler(pybind11::module_& module);
void bind_cupy(pybind11::module_& module);
void bind_devices(pybind11::module_& module);
void bind_probes(pybind11::module_& module);
void bind_aten(pybind11::module_& module);
void bind_torch(pybind11::module_& module);
void bind_models(pybind11::module_& module);

// Takes a new reference, or throws the exception that is set.
inline pybind11::object steal_or_throw(PyObject* object) {
  if (object == nullptr) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(object);
}

}  // namespace opprof
