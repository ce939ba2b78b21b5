// A scheduler with several GPUs starts one graph while the last is still running. Waiting for each would undo
// that, so such a graph's time runs on until the next one starts, or until the program waits for the result.
#pragma once

#include "adapters/ggml/library.h"
#include "opprof.h"

namespace opprof::ggml {

// The calling thread has left a graph running. `wait` is the row for the program's wait.
void leave_in_flight(Scheduler* scheduler, const opprof_work& wait, int64_t since_ns);

// How long a graph of this scheduler has run since it was left. It is then no longer followed.
int64_t take_time_in_flight(Scheduler* scheduler, int64_t now_ns);

void wait_for_scheduler(Synchronize real, Scheduler* scheduler);

}  // namespace opprof::ggml
