#define Py_BUILD_CORE_MODULE 1
#include "adapters/python/interpreter.h"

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

}  // namespace

RunningFrame innermost_frame() {
#if PY_VERSION_HEX >= 0x030D0000
  return first_complete(PyThreadState_Get()->current_frame);
#elif PY_VERSION_HEX >= 0x030B0000
  return first_complete(PyThreadState_Get()->cframe->current_frame);
#else
  return first_complete(PyThreadState_Get()->frame);
#endif
}

RunningFrame caller_of(const RunningFrame& frame) {
#if PY_VERSION_HEX >= 0x030B0000
  return first_complete(static_cast<_PyInterpreterFrame*>(frame.handle)->previous);
#else
  return first_complete(static_cast<PyFrameObject*>(frame.handle)->f_back);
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
