#include "adapters/cpython/muted_warnings.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter.h"

namespace opprof::python {
namespace {

PyObject* warnings_globals = nullptr;
PyObject* ignore_filter = nullptr;
int mutes_on_all_threads = 0;

struct Mute {
  const void* frame;  // that made it
  bool is_for_any_code;

  // Another greenlet may run on the thread meanwhile, and its warnings must be heard.
  bool holds() const {
    if (!is_for_any_code) return only_library_code_runs_since(frame);
    RunningFrame running = innermost_frame();
    while (running.handle != frame && running.handle != nullptr) running = caller_of(running);
    return running.handle == frame;
  }
};

thread_local std::vector<Mute> own_mutes;

PyObject* match(PyObject* /*self*/, PyObject* /*message*/) {
  try {
    // A copy: looking at frames can run a finalizer, and so another mute.
    const std::vector<Mute> mutes = own_mutes;
    return PyBool_FromLong(std::any_of(mutes.begin(), mutes.end(), std::mem_fn(&Mute::holds)) ? 1 : 0);
  } catch (const std::exception&) {
    return PyErr_NoMemory();
  }
}

// An object to use as a filter's regular expression. Another thread may read, pickle or reapply the
// filters, as scikit-learn does for its workers, and then finds a pattern that matches nothing.
Ref make_matcher() {
  static PyMethodDef definition{"match", match, METH_O, nullptr};
  const Ref re(PyImport_ImportModule("re"));
  const Ref nothing(re ? PyObject_CallMethod(re.get(), "compile", "s", "(?!)") : nullptr);
  const Ref pattern(nothing ? PyObject_GetAttrString(nothing.get(), "pattern") : nullptr);
  const Ref compile(pattern ? PyObject_GetAttrString(re.get(), "compile") : nullptr);
  const Ref recipe(compile ? Py_BuildValue("O(O)", compile.get(), pattern.get()) : nullptr);
  if (!recipe) return {};
  static PyMethodDef reduce{"__reduce__", [](PyObject* self, PyObject* /*none*/) { return Py_NewRef(self); },
                            METH_NOARGS, nullptr};
  const Ref type(PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyType_Type), "s(){sssOsNsN}", "ExtraRun",
                                       "__module__", "opprof", "pattern", pattern.get(), "match",
                                       PyCFunction_New(&definition, nullptr), "__reduce__",
                                       PyCFunction_New(&reduce, recipe.get())));
  return Ref(type ? PyObject_CallNoArgs(type.get()) : nullptr);
}

PyObject* current_filters() {
  PyObject* filters = PyDict_GetItemString(warnings_globals, "filters");
  // From 3.14, under `-X context_aware_warnings`, catch_warnings keeps its filters in a context variable.
  PyObject* const variable = PyDict_GetItemString(warnings_globals, "_warnings_context");
  PyObject* context = nullptr;
  if (variable != nullptr && PyContextVar_Get(variable, nullptr, &context) == 0 && context != nullptr)
    filters = Ref(PyObject_GetAttrString(Ref(context).get(), "_filters")).get();  // the context holds it
  return filters != nullptr && PyList_Check(filters) ? filters : nullptr;
}

// If the program has replaced warnings.warn, the library's own warnings pass through the user's code.
bool warn_is_wrapped() {
  PyObject* const warn = PyDict_GetItemString(warnings_globals, "warn");
  return warn != nullptr && !PyCFunction_Check(warn);
}

bool remove_filter(PyObject* filters) {
  for (Py_ssize_t at = 0; filters != nullptr && at < PyList_GET_SIZE(filters); ++at) {
    if (PyList_GET_ITEM(filters, at) == ignore_filter)
      return PyList_SetSlice(filters, at, at + 1, nullptr) == 0;
  }
  return false;
}

// Returns the list that the filter went into, or null.
Ref insert_filter() {
  Ref filters = Ref::share(current_filters());
  if (filters && PyList_Insert(filters.get(), 0, ignore_filter) == 0) return filters;
  PyErr_Clear();
  return {};
}

}  // namespace

bool MutedWarnings::prepare() {
  Ref warnings(PyImport_ImportModule("warnings"));
  const Ref matcher = warnings ? make_matcher() : Ref();
  if (!matcher) return false;
  warnings_globals = PyModule_GetDict(warnings.release());
  ignore_filter = Py_BuildValue("sOOOi", "ignore", matcher.get(), PyExc_Warning, Py_None, 0);
  return ignore_filter != nullptr;
}

MutedWarnings::MutedWarnings(From from) : caller_(innermost_frame().handle) {
  own_mutes.push_back({caller_, from == From::kAnyCode || warn_is_wrapped()});
  ++mutes_on_all_threads;
  filters_ = insert_filter();
}

bool MutedWarnings::renew() {
  PyObject* const filters = current_filters();
  if (filters != nullptr && PyList_GET_SIZE(filters) > 0 && PyList_GET_ITEM(filters, 0) == ignore_filter)
    return true;
  remove_filter(filters_.get());
  filters_ = insert_filter();
  return static_cast<bool>(filters_);
}

MutedWarnings::~MutedWarnings() {
  if (is_finalizing()) return;
  const auto own = std::find_if(own_mutes.rbegin(), own_mutes.rend(),
                                [&](const Mute& mute) { return mute.frame == caller_; });
  if (own != own_mutes.rend()) own_mutes.erase(std::next(own).base());
  remove_filter(filters_.get());
  if (--mutes_on_all_threads > 0) return;
  // Another thread's catch_warnings may have copied the list meanwhile.
  while (remove_filter(current_filters())) {
  }
}

}  // namespace opprof::python
