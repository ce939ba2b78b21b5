#pragma once

#include <Python.h>

#include "core/call/call.h"

namespace opprof::cupy {

// HIP reads an event's stream when it is asked about the event, and CuPy destroys a stream with its object.
// So this keeps the object until the program has dropped it and its work is done. It needs the GIL.
void keep_stream(PyObject* object, const Queue& queue, const Session& session);

}  // namespace opprof::cupy
