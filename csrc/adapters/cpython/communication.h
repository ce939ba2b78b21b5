// Times the methods through which processes talk, such as mpi4py's. All of it needs the GIL.
#pragma once

#include <Python.h>

#include <string>

namespace opprof::python {

// Each call of `method` becomes an op that runs once. False if the method cannot be hooked.
bool hook_communication(PyObject* method, const std::string& name, const std::string& category);

void unhook_communication();

}  // namespace opprof::python
