#include "bindings/bindings.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {
namespace {

// CPython does this itself for plain tuples, a level at each collection, but never for named ones.
void untrack_tuples(PyObject* value) {  // NOLINT(misc-no-recursion): a file's nesting is limited
  if (!PyTuple_Check(value) || PyObject_GC_IsTracked(value) == 0) return;
  PyObject_GC_UnTrack(value);
  for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(value); ++at) untrack_tuples(PyTuple_GET_ITEM(value, at));
}

}  // namespace

void bind_collector(py::module_& module) {
  module.def(
      "untrack_tuples", [](const py::handle& value) { untrack_tuples(value.ptr()); }, "value"_a,
      "Hides a tuple, and the tuples in it, from the garbage collector. They must be in no cycle.");
}

}  // namespace opprof
