#define Py_BUILD_CORE_MODULE 1
#include "adapters/cpython/interpreter.h"

#include <frameobject.h>

// C++17 has no <stdatomic.h>. The builtins that CPython uses in its place have the same layout.
#undef HAVE_STD_ATOMIC
#undef _PyGC_FINALIZED
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#endif
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>

#include <cstring>

#ifdef Py_GIL_DISABLED
#error "opprof needs a CPython with the GIL"
#endif

namespace opprof::python {
namespace {

constexpr int kCodeUnitBytes = 2;

#if PY_VERSION_HEX >= 0x030B0000
RunningFrame first_complete(_PyInterpreterFrame* frame) {
  while (frame != nullptr && _PyFrame_IsIncomplete(frame)) frame = frame->previous;
  if (frame == nullptr) return {};
#if PY_VERSION_HEX >= 0x030D0000
  PyCodeObject* code = _PyFrame_GetCode(frame);
#else
  PyCodeObject* code = frame->f_code;
#endif
  return {frame, code, _PyInterpreterFrame_LASTI(frame) * kCodeUnitBytes};
}
#else
RunningFrame first_complete(PyFrameObject* frame) {
  if (frame == nullptr) return {};
  return {frame, frame->f_code, frame->f_lasti * kCodeUnitBytes};
}
#endif

const _gil_runtime_state* find_gil() {
#if PY_VERSION_HEX >= 0x030C0000
  // The main interpreter's GIL lies inside it. If it does not seem to, the headers are another release's.
  const PyInterpreterState* interpreter = PyInterpreterState_Get();
  return interpreter->ceval.gil == &interpreter->_gil ? &interpreter->_gil : nullptr;
#else
  return &_PyRuntime.ceval.gil;
#endif
}

RunningFrame innermost_frame_of(const PyThreadState* thread) {
#if PY_VERSION_HEX >= 0x030D0000
  return first_complete(thread->current_frame);
#elif PY_VERSION_HEX >= 0x030B0000
  return first_complete(thread->cframe->current_frame);
#else
  return first_complete(thread->frame);
#endif
}

struct ContextSearch {
  bool (*is_wanted)(PyObject*);
  PyObject* found = nullptr;
};

// A context's map is an immutable tree, and a traversal only reads it. PyContextVar_Get would count
// references.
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

RunningFrame caller_of(const RunningFrame& frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return first_complete(static_cast<_PyInterpreterFrame*>(frame.handle)->previous);
#else
  return first_complete(static_cast<PyFrameObject*>(frame.handle)->f_back);
#endif
}

PyObject* first_local(const RunningFrame& frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return static_cast<_PyInterpreterFrame*>(frame.handle)->localsplus[0];
#else
  return static_cast<PyFrameObject*>(frame.handle)->f_localsplus[0];
#endif
}

void GilWatch::calibrate() {
  const _gil_runtime_state* gil = find_gil();
  if (gil == nullptr) return;
  // A wheel may run on another patch release than it was built for, where the GIL lies elsewhere.
  const void* holder = nullptr;
  std::memcpy(static_cast<void*>(&holder), static_cast<const void*>(&gil->last_holder), sizeof(holder));
  if (holder == PyThreadState_Get()) switch_count_ = &gil->switch_number;
}

bool GilWatch::other_threads_exist() {
  const PyThreadState* thread = PyThreadState_Get();
  return thread->prev != nullptr || thread->next != nullptr;
}

}  // namespace opprof::python
