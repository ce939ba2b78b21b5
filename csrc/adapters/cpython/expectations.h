// Checks that a library is laid out as its adapter assumes, before anything is patched.
#pragma once

#include <Python.h>

#include <stdexcept>
#include <string>

namespace opprof::python {

inline void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string(what) + " is not as expected");
}

inline PyTypeObject* type_in(PyObject* object, size_t least_bytes, const char* what) {
  require(PyType_Check(object), what);
  auto* type = reinterpret_cast<PyTypeObject*>(object);
  require(static_cast<size_t>(type->tp_basicsize) >= least_bytes, what);
  return type;
}

}  // namespace opprof::python
