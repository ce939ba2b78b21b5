// Puts the NumPy hooks in and takes them out. The Python package says which ops there are.
// All of it needs the GIL.
#pragma once

#include "adapters/arrays/op_spec.h"

namespace opprof::numpy {

using namespace arrays;

// Hooks ufunc methods and indexing. Throws std::runtime_error, before anything is patched, if the layout
// is not recognised.
void attach(PyObject* numpy_module, PyObject* core_module);

// Puts back every pointer.
void detach();

// A C function or method. False if it is of a kind that cannot be hooked.
bool hook_c_function(PyObject* callable, const OpSpec& spec, bool self_is_operand);

// A new reference to a callable that records its calls of the Python function `function`.
PyObject* observed(PyObject* function, const OpSpec& spec);

}  // namespace opprof::numpy
