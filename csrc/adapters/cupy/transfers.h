#pragma once

#include "adapters/cupy/op.h"
#include "core/session.h"

namespace opprof::cupy {

// Adds to the record's `to_host_bytes` or `to_device_bytes`, if the call, which ran on a device, was a copy
// between that and the host.
void count_transfer(const arrays::OpCall& call, Work work, const Cost& cost, Record& record);

}  // namespace opprof::cupy
