// Calls of functions that are compiled when first used, as Numba's and JAX's are. All of it needs the GIL.
//
// An asynchronous JIT has a runtime, a Python object with three methods:
//   is_running()                     whether a call would run now, rather than be traced
//   wait(result)                     returns when the result is ready
//   cost(function, args, kwargs)     (bytes in, bytes out, operations), or None
#pragma once

#include "adapters/compiled/open_call.h"

namespace opprof::compiled {

// Makes the call and records it, unless the runtime says that it is only being traced.
void measure_jit_call(OpenCall& outer);

// For the thread's innermost JIT call, if there is one. Its time up to the outermost `end_compiling`, or up
// to `begin_running`, counts as compiling and not as the op's. They may nest.
void begin_compiling();
void end_compiling();
void begin_running();

}  // namespace opprof::compiled
