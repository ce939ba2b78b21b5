// Lets a process save its profile when it is told to end while its main thread sits in a C call.
#pragma once

#include <Python.h>

namespace opprof::python {

// Calls `on_termination()` on a thread of its own after a SIGTERM, or once `lifeline_fd` (-1 for none) has
// been closed at its other end. The process then ends within a bounded time, even if that call never returns.
// Python's own handler must be installed first; it still runs. Needs the GIL. Throws std::system_error.
void watch_for_termination(PyObject* on_termination, int lifeline_fd);

// Dies of SIGTERM, from any thread. With a broken lifeline, kills the process group, as the launcher meant
// to.
void end_process();

}  // namespace opprof::python
