// Keeps a stream from running dry while the host queues one run.
#pragma once

#include <memory>

#include "device/gpu_driver.h"

namespace opprof::gpu {

// Queues a host function that returns when the result is destroyed. Null if the driver refuses.
// The stream's device must be the current one.
std::unique_ptr<Hold> hold_stream(const Driver& driver, Stream stream);

}  // namespace opprof::gpu
