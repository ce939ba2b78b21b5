// A traced run as the core sees it: a device whose stamps time kernels.
#pragma once

#include "activity/trace.h"
#include "core/kernel_tracer.h"

namespace opprof::activity {

// `wait` returns once `Trace::has_ended` holds for a run.
std::shared_ptr<TracedRun> make_traced_run(uint32_t ordinal, bool is_own, void (*wait)(RunId));

}  // namespace opprof::activity
