// Puts hooks into CuPy and takes them out. python/opprof/adapters/cupy/hooks.py says where. All need the GIL.
#pragma once

#include "adapters/cupy/op.h"

namespace opprof::cupy {

// Throws std::runtime_error, with nothing patched, if this CuPy is not recognised.
// `describe(kernel, *arguments)` gives the address of a kernel's Op, or None to let its calls pass. A number
// that it has put into the dict `known`, under the kernel, is used without asking.
void attach(PyObject* cupy_module, PyObject* can_repeat_fft, PyObject* describe, PyObject* known);
void detach();

// Hooks every call of an instance of `type`, which is written in C.
void hook_kernel_type(PyTypeObject* type);

// A function or method that is written in C, and whose `self` is no operand. False if it is not of a known
// kind.
bool hook_c_function(PyObject* callable, const Op& op);

// These give a new reference to what stands in for `function`, or null with an exception set.
PyObject* observed_function(PyObject* function, const Op& op);
PyObject* observed_method(PyObject* function, const Op& op, bool self_is_operand);
PyObject* observed_kernel_call(PyObject* function);

}  // namespace opprof::cupy
