// Finds the user's line behind an op. All of it needs the GIL.
#pragma once

#include "adapters/cpython/stack_walk.h"

namespace opprof::python {

// Keeps at most `depth` of the user's lines. A line that was seen before costs one lookup a frame.
Caller find_caller(const Session& session, int depth);

// To the depth that the flag `stack_depth` asks for.
inline Caller find_caller(Session& session) {
  return find_caller(session, session.options().stack_depth.get());
}

// As `outer_frame`: whatever runs counts as the array library's.
inline const void* const kEveryFrame = Owners::kAnyCaller;

// False if any code but an array library's has been called from `outer_frame`, or if that frame is another
// greenlet's. Other installed packages count as the user's code here.
bool only_library_code_runs_since(const void* outer_frame);

// Whether a traceback, which may be null, has a frame whose code has such an owner.
bool has_frame_of(PyObject* traceback, bool (*is_wanted)(CodeOwner));

// The same, for any code but an array library's.
bool passes_through_user_code(PyObject* traceback);

// Releases the code objects that the cache holds.
void forget_call_sites();

}  // namespace opprof::python
