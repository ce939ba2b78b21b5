// Puts the hooks on extension modules in and takes them out. All of it needs the GIL.
#pragma once

#include "adapters/compiled/callable.h"

namespace opprof::compiled {

// Hooks every module that was added before. Until `detach`, `on_import(module)` is called for each
// extension module that has been imported; `exec_dynamic` is the function of `_imp` that runs them.
void attach(PyObject* exec_dynamic, PyObject* on_import);

// Puts back every pointer.
void detach();

// Finds a module's callables, and hooks them whenever the adapter is attached. Call it once for each module.
void add_extension(PyObject* module, std::string_view path, Extension extension);

}  // namespace opprof::compiled
