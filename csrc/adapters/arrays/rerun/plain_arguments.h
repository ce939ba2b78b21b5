#pragma once

#include "adapters/arrays/op_spec.h"

namespace opprof::arrays {

// kNo if running the call again can reach no code but NumPy's, and writes only to its declared outputs.
NoRerunReason check_arguments(const OpCall& call, PyTypeObject* array_type);

}  // namespace opprof::arrays
