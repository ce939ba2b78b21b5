// CPython's private structures, for interpreter*.cpp alone. It must be the first header that they include.
#pragma once

#include <patchlevel.h>
#include <pyconfig.h>

// On any other interpreter nothing private is read, and nothing is hooked.
#if PY_VERSION_HEX < 0x03100000 && !defined(Py_GIL_DISABLED)
#define OPPROF_KNOWS_INTERPRETER
#define Py_BUILD_CORE_MODULE 1
#endif

#include <Python.h>
#include <frameobject.h>

#ifdef OPPROF_KNOWS_INTERPRETER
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
#if PY_VERSION_HEX >= 0x030D0000
#include <internal/pycore_signal.h>
#endif

#include <cstring>

namespace opprof::python {

constexpr int kCodeUnitBytes = 2;

#if PY_VERSION_HEX >= 0x030B0000
using PrivateFrame = _PyInterpreterFrame;
inline PrivateFrame* previous_of(const PrivateFrame& frame) { return frame.previous; }
#else
using PrivateFrame = PyFrameObject;
inline PrivateFrame* previous_of(const PrivateFrame& frame) { return frame.f_back; }
#endif

inline PyCodeObject* code_of(const PrivateFrame& frame) {
#if PY_VERSION_HEX >= 0x030E0000
  // A stack reference is an address with flags in its low bits.
  return reinterpret_cast<PyCodeObject*>(frame.f_executable.bits & ~uintptr_t{3});
#elif PY_VERSION_HEX >= 0x030D0000
  return reinterpret_cast<PyCodeObject*>(frame.f_executable);
#else
  return frame.f_code;
#endif
}

// Borrowed, or null if the variable is unbound.
inline PyObject* local_of(const PrivateFrame& frame, Py_ssize_t index) {
#if PY_VERSION_HEX >= 0x030E0000
  return PyStackRef_AsPyObjectBorrow(frame.localsplus[index]);
#elif PY_VERSION_HEX >= 0x030B0000
  return frame.localsplus[index];
#else
  return frame.f_localsplus[index];
#endif
}

// Of the current instruction, in bytes. It reads only the frame, which may be a copy.
inline intptr_t offset_of(const PrivateFrame& frame) {
#if PY_VERSION_HEX >= 0x030B0000
#if PY_VERSION_HEX >= 0x030D0000
  const void* const instruction = frame.instr_ptr;
#else
  const void* const instruction = frame.prev_instr;
#endif
  const auto first = reinterpret_cast<uintptr_t>(code_of(frame)) + offsetof(PyCodeObject, co_code_adaptive);
  return static_cast<intptr_t>(reinterpret_cast<uintptr_t>(instruction) - first);
#else
  return intptr_t{frame.f_lasti} * kCodeUnitBytes;
#endif
}

// Where a thread keeps the address of its innermost frame. `fields` is `*thread`, or a copy of it.
inline PrivateFrame* const* innermost_frame_slot(const PyThreadState* thread, const PyThreadState& fields) {
  static_cast<void>(thread), static_cast<void>(fields);
#if PY_VERSION_HEX >= 0x030D0000
  return &thread->current_frame;
#elif PY_VERSION_HEX >= 0x030B0000
  return &fields.cframe->current_frame;
#else
  return &thread->frame;
#endif
}

// Needs the GIL. A wheel may run on another patch release than it was built for, where the GIL lies
// elsewhere; then this is null.
inline const _gil_runtime_state* find_gil() {
#if PY_VERSION_HEX >= 0x030C0000
  const PyInterpreterState* const interpreter = PyInterpreterState_Get();
  const _gil_runtime_state* const gil = &interpreter->_gil;
  if (interpreter->ceval.gil != gil) return nullptr;
#else
  const _gil_runtime_state* const gil = &_PyRuntime.ceval.gil;
#endif
  const void* holder = nullptr;
  std::memcpy(static_cast<void*>(&holder), static_cast<const void*>(&gil->last_holder), sizeof(holder));
  return holder == PyThreadState_Get() ? gil : nullptr;
}

}  // namespace opprof::python
#endif
