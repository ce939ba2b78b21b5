#include "adapters/python/muted_warnings.h"

namespace opprof::python {
namespace {

PyObject* warnings_globals = nullptr;
PyObject* ignore_filter = nullptr;
thread_local int mutes_on_this_thread = 0;
int mutes_on_all_threads = 0;

// Stands where a filter has its regular expression.
PyObject* match(PyObject* /*self*/, PyObject* /*message*/) { return PyBool_FromLong(mutes_on_this_thread); }

PyObject* current_filters() {
  PyObject* filters = PyDict_GetItemString(warnings_globals, "filters");
  return filters != nullptr && PyList_Check(filters) ? filters : nullptr;
}

bool remove_filter(PyObject* filters) {
  for (Py_ssize_t at = 0; filters != nullptr && at < PyList_GET_SIZE(filters); ++at) {
    if (PyList_GET_ITEM(filters, at) == ignore_filter)
      return PyList_SetSlice(filters, at, at + 1, nullptr) == 0;
  }
  return false;
}

}  // namespace

bool MutedWarnings::prepare() {
  static PyMethodDef methods[] = {{"match", match, METH_O, nullptr}, {}};  // NOLINT(*-avoid-c-arrays)
  Ref warnings(PyImport_ImportModule("warnings"));
  if (!warnings) return false;
  const Ref matcher(PyModule_New("opprof.extra_run"));
  if (!matcher || PyModule_AddFunctions(matcher.get(), methods) != 0) return false;
  warnings_globals = PyModule_GetDict(warnings.release());
  ignore_filter = Py_BuildValue("sOOOi", "ignore", matcher.get(), PyExc_Warning, Py_None, 0);
  return ignore_filter != nullptr;
}

MutedWarnings::MutedWarnings() : filters_(Ref::share(current_filters())) {
  if (!filters_ || PyList_Insert(filters_.get(), 0, ignore_filter) != 0) {
    PyErr_Clear();
    filters_ = {};
    return;
  }
  ++mutes_on_this_thread;
  ++mutes_on_all_threads;
}

MutedWarnings::~MutedWarnings() {
  if (!filters_ || is_finalizing()) return;
  --mutes_on_this_thread;
  remove_filter(filters_.get());
  if (--mutes_on_all_threads > 0) return;
  // Another thread's catch_warnings may have copied the list meanwhile.
  while (remove_filter(current_filters())) {
  }
}

}  // namespace opprof::python
