#pragma once

#include "adapters/cpython/invocation.h"

namespace opprof::compiled {

// The handler of every hook; `context` is its Callable. It makes the call exactly once, and records it if
// it is an op.
PyObject* observe(const void* context, const python::Invocation& invocation);

}  // namespace opprof::compiled
