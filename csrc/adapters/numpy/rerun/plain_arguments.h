#pragma once

#include "adapters/numpy/op_spec.h"

namespace opprof::numpy {

// kNo if running the call again can reach no code but NumPy's, and writes only to its declared outputs.
NoRerunReason check_arguments(const OpCall& call, PyTypeObject* array_type);

}  // namespace opprof::numpy
