// Hooks on ufuncs and on NumPy's public functions. Each such object has a `vectorcall` pointer of its own.
// All of it needs the GIL.
#pragma once

#include "adapters/arrays/op_spec.h"
#include "adapters/cpython/patches.h"

namespace opprof::numpy {

using namespace arrays;

// Hooks the ufunc methods, and the places where ufuncs are made and freed.
void watch_ufuncs(python::Patches& patches);

// These leave alone an object of another type. `trusted_library` is null unless the module's ufuncs are known
// to be pure functions of their operands; it is then the library's name, and must live for good.
void hook_ufuncs_in(PyObject* module, const char* trusted_library);
void hook_dispatcher(PyObject* object, const OpSpec& spec);

void unhook_callables();

}  // namespace opprof::numpy
