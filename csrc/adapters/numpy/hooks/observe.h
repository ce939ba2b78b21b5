#pragma once

#include "adapters/arrays/op_spec.h"

namespace opprof::numpy {

using namespace arrays;

// Where every hook leads. Makes the program's call, exactly once, and records it. Needs the GIL.
PyObject* observe(const OpSpec& spec, const python::Invocation& invocation);

}  // namespace opprof::numpy
