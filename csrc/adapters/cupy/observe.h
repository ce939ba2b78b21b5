#pragma once

#include "adapters/cupy/op.h"

namespace opprof::cupy {

// Where every hook leads. Makes the program's call, exactly once, and records it. Needs the GIL.
// `cost_after`, if given, is asked for the op again once the call has returned. It may give null.
using FindOp = const Op* (*)(const python::Invocation& invocation);
PyObject* observe(const Op& op, const python::Invocation& invocation, FindOp cost_after = nullptr);

// Whether a call now would be neither a row nor the first device work of the op above it.
bool is_of_no_interest();

}  // namespace opprof::cupy
