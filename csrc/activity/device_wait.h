#pragma once

#include <chrono>

namespace opprof::activity {

// Waits for the work in each primary CUDA context that exists, and in the calling thread's context.
// False if that takes longer than `most`: a kernel, such as a receive of NCCL's, may be waiting for
// something that the calling thread has yet to do.
bool wait_for_gpus(std::chrono::milliseconds most);

}  // namespace opprof::activity
