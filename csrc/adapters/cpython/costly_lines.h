// For `try_fixes`: notices which of the user's lines are costly while they still run, so that the values that
// they read can be copied.
#pragma once

#include <Python.h>

#include "core/session.h"

namespace opprof::python {

// `keep(file, line, time_ns, locals, globals)` is called once a line has taken a millisecond, and returns the
// time at which to call it again for that line. This needs the GIL.
void watch_costly_lines(PyObject* keep);

void look_for_costly_line(const Session& session);

// Adapters call it when an op has been recorded, with the GIL or without.
[[gnu::always_inline]] inline void note_op_end(Session& session) {
  if (session.options().try_fixes.get()) look_for_costly_line(session);
}

}  // namespace opprof::python
