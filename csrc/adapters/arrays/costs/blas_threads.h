// How many threads NumPy's or SciPy's BLAS has at this moment. It needs the GIL.
#pragma once

#include "core/records/record_table.h"

namespace opprof::arrays {

// Adds to the counters `pool_threads` and `pool_calls`, if the op runs in a BLAS that tells.
void note_blas_threads(OpId op, Record& record);

}  // namespace opprof::arrays
