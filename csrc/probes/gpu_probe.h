// Measures copies to, from, within and between GPUs. One call takes one point of a sweep.
#pragma once

#include "probes/sample.h"
#include "probes/transfer_calls.h"

namespace opprof::probes {

// kPlain is pageable on the host. Managed memory is the source, and its pages are put there before each copy;
// kPrefetched moves them to the destination first, as part of the time.
enum class Memory : uint8_t { kPlain, kPinned, kManaged, kPrefetched };

struct Route {
  int source;  // a device's ordinal, or kHostOrdinal
  int destination;
  Memory memory;
};

// All of these run on a thread and a stream of their own, and throw DeviceError.

// The work is the bytes copied, each counted once. A route between two devices leaves peer access enabled.
Measurement transfer(const gpu::Driver& driver, const Route& route, size_t bytes, const Effort& effort);

size_t free_device_bytes(const gpu::Driver& driver, int ordinal);

}  // namespace opprof::probes
