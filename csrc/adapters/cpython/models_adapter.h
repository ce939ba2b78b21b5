// The extension's side of following PyTorch's models as a whole. All of it needs the GIL.
#pragma once

#include <Python.h>

#include <string>

namespace opprof::python {

// `path` is the PyTorch module's, which is loaded already. `call` is the code of `Module.__call__`.
void attach_models(const std::string& path, PyObject* call, PyObject* parameter_type);
void detach_models();
// Call it when a flag may have changed.
void let_models_follow_flags();

}  // namespace opprof::python
