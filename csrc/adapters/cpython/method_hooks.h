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

// A function that can be called in place of `original`, and passes its calls to `handler`. It is made once
// for each `original` and `owner`, and works for good: a call may be inside it at a stop, or someone may
// have copied the pointer. Null if all the thunks are in use.
void* hook_for(void* original, Convention convention, const MethodHandler& handler, const void* owner);

// The method table entry of a built-in function, a method descriptor or a Cython function. Otherwise null.
PyMethodDef* definition_of(PyObject* callable);

// Hooks that entry. False if there is none, or if its calling convention is not handled.
bool hook_method(Patches& patches, PyObject* callable, const MethodHandler& handler);

}  // namespace opprof::python
