#pragma once

namespace opprof::arrays {

// Whether `np.errstate` only ignores, warns or raises. An extra run can hide those, but not a callback, a log
// or a line printed. Changing the state instead would change it for signal handlers and finalizers too.
// No exception is left set.
bool floating_point_errors_can_be_hidden();

}  // namespace opprof::arrays
