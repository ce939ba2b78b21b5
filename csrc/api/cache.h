#pragma once

#include "core/session.h"
#include "opprof_cache.h"

namespace opprof::api {

// Loops that make no sense are not modelled.
void model_cache(ThreadState& thread, Record& record, const opprof_loops& loops);

}  // namespace opprof::api
