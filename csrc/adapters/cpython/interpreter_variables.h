#pragma once

#include "adapters/cpython/interpreter.h"

namespace opprof::python {

// Adds a running frame's local and free variables to a dict. False, with an exception set, on failure.
// Before 3.13, `frame.f_locals` would leave a copy in the frame that keeps the program's objects alive.
bool copy_variables(const RunningFrame& frame, PyObject* variables);

}  // namespace opprof::python
