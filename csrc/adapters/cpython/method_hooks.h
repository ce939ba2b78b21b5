// Hooks on functions and methods written in C. They see every call, however the name was bound.
#pragma once

#include "adapters/cpython/invocation.h"
#include "adapters/cpython/patches.h"

namespace opprof::python {

struct MethodHandler {
  PyObject* (*handle)(const void* context, const Invocation& invocation);
  const void* context;
  bool self_is_first;
};

// `callable` is a built-in function, a method descriptor or a Cython function. False if it is none of them,
// or has a calling convention that is not handled.
bool hook_method(Patches& patches, PyObject* callable, const MethodHandler& handler);

}  // namespace opprof::python
