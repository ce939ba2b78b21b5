// clang-format off
#include "adapters/cpython/private_headers.h"
// clang-format on
#include "adapters/cpython/interpreter_variables.h"

#include <initializer_list>

namespace opprof::python {

#ifdef OPPROF_KNOWS_INTERPRETER

bool copy_variables(const RunningFrame& frame, PyObject* variables) {
  const auto& fields = *static_cast<const PrivateFrame*>(frame.handle);
  // The body of a class, and code given to `exec`, keep their variables in a dict.
  const bool has_dict = (frame.code->co_flags & CO_OPTIMIZED) == 0 && fields.f_locals != nullptr &&
                        fields.f_locals != fields.f_globals && PyDict_CheckExact(fields.f_locals);
  if (has_dict && PyDict_Update(variables, fields.f_locals) != 0) return false;
#if PY_VERSION_HEX >= 0x030B0000
  const auto groups = {frame.code->co_localsplusnames};
#else
  const auto groups = {frame.code->co_varnames, frame.code->co_cellvars, frame.code->co_freevars};
#endif
  Py_ssize_t slot = 0;
  for (PyObject* const names : groups) {
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(names); ++at) {
      PyObject* value = local_of(fields, slot++);
      if (value != nullptr && PyCell_Check(value)) value = PyCell_GET(value);
      if (value != nullptr && PyDict_SetItem(variables, PyTuple_GET_ITEM(names, at), value) != 0)
        return false;
    }
  }
  return true;
}

#else

bool copy_variables(const RunningFrame& /*frame*/, PyObject* /*variables*/) { return true; }

#endif

}  // namespace opprof::python
