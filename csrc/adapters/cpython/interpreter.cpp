// clang-format off
#include "adapters/cpython/private_headers.h"
// clang-format on
#include "adapters/cpython/interpreter.h"

#include <cstring>

namespace opprof::python {

#ifdef OPPROF_KNOWS_INTERPRETER
namespace {

RunningFrame first_complete(PrivateFrame* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  while (frame != nullptr && _PyFrame_IsIncomplete(frame)) frame = frame->previous;
#endif
  if (frame == nullptr) return {};
  return {frame, code_of(*frame), static_cast<int>(offset_of(*frame))};
}

RunningFrame innermost_frame_of(const PyThreadState* thread) {
  return first_complete(*innermost_frame_slot(thread, *thread));
}

PrivateFrame& fields_of(const RunningFrame& frame) { return *static_cast<PrivateFrame*>(frame.handle); }

struct ContextSearch {
  bool (*is_wanted)(PyObject*);
  PyObject* found = nullptr;
};

// A context's map is an immutable tree, and a traversal only reads it. PyContextVar_Get would change
// reference counts, which needs the GIL.
int search_map(PyObject* object, void* data) {
  auto& search = *static_cast<ContextSearch*>(data);
  const PyTypeObject* const type = Py_TYPE(object);
  const bool is_node =
      (type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0 && std::strncmp(type->tp_name, "hamt", 4) == 0;
  if (is_node) return type->tp_traverse(object, search_map, data);
  if (search.is_wanted(object)) search.found = object;
  return search.found != nullptr ? 1 : 0;
}

}  // namespace

const char* unsupported_interpreter() { return nullptr; }

RunningFrame innermost_frame() { return innermost_frame_of(PyThreadState_Get()); }

RunningFrame innermost_own_frame() {
  const PyThreadState* const thread = PyGILState_GetThisThreadState();
  return thread != nullptr ? innermost_frame_of(thread) : RunningFrame{};
}

PyObject* find_in_own_context(bool (*is_wanted)(PyObject*)) {
  const PyThreadState* const thread = PyGILState_GetThisThreadState();
  if (thread == nullptr || thread->context == nullptr) return nullptr;
  ContextSearch search{is_wanted};
  PyContext_Type.tp_traverse(thread->context, search_map, &search);
  return search.found;
}

RunningFrame caller_of(const RunningFrame& frame) { return first_complete(previous_of(fields_of(frame))); }

PyObject* globals_of(const RunningFrame& frame) { return fields_of(frame).f_globals; }

PyObject* first_local(const RunningFrame& frame) {
#if PY_VERSION_HEX >= 0x030E0000
  return PyStackRef_AsPyObjectBorrow(fields_of(frame).localsplus[0]);
#elif PY_VERSION_HEX >= 0x030B0000
  return fields_of(frame).localsplus[0];
#else
  return fields_of(frame).f_localsplus[0];
#endif
}

void GilWatch::calibrate() {
  if (const _gil_runtime_state* gil = find_gil()) switch_count_ = &gil->switch_number;
}

#else

const char* unsupported_interpreter() {
#ifdef Py_GIL_DISABLED
  return "Python " PY_VERSION " is a free-threaded build, and opprof can only profile one that has the GIL.";
#else
  return "Python " PY_VERSION " is newer than this opprof, which profiles 3.10 to 3.15. Upgrade opprof.";
#endif
}

RunningFrame innermost_frame() { return {}; }
RunningFrame innermost_own_frame() { return {}; }
RunningFrame caller_of(const RunningFrame& /*frame*/) { return {}; }
PyObject* globals_of(const RunningFrame& /*frame*/) { return nullptr; }
PyObject* first_local(const RunningFrame& /*frame*/) { return nullptr; }
PyObject* find_in_own_context(bool (* /*is_wanted*/)(PyObject*)) { return nullptr; }
void GilWatch::calibrate() {}

#endif

bool other_threads_exist() {
  PyThreadState* const newest = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
  return newest != PyThreadState_Get() || PyThreadState_Next(newest) != nullptr;
}

}  // namespace opprof::python
