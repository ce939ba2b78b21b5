// Finds the callables that an extension module defines. It needs the GIL, and runs no Python code.
#pragma once

#include <deque>

#include "adapters/compiled/callable.h"

namespace opprof::compiled {

// Appends them to `found`, and keeps them alive for good. `path` is the module's file.
void find_callables(PyObject* module, std::string_view path, Extension& extension,
                    std::deque<Callable>& found);

// Null if objects of this type are not called that way.
void** vectorcall_pointer(PyObject* object);

}  // namespace opprof::compiled
