#pragma once

#include "front_end.h"

namespace sim {

// Logged as a copy towards its destination, and as slow as one. Where the pages lie is not simulated.
inline Status prefetch(Address address, std::size_t bytes, int device, Handle handle) {
  constexpr int kHost = -1;
  return logged(device == kHost ? "memcpy_d2h" : "memcpy_h2d", [&](Call& call) -> Status {
    const Allocation* allocation = find_allocation(address);
    Stream* stream;
    call.bytes = bytes;
    call.name = "prefetch to " + std::to_string(device);
    TRY(use_stream(handle, call, stream));
    if (device != kHost && !is_device(device)) return kInvalidDevice;
    if (!allocation || allocation->space != Space::kManaged) return kInvalidValue;
    if (bytes > allocation->base + allocation->bytes - address) return kInvalidValue;
    return enqueue(*stream, call, transfer_ns(bytes));
  });
}

}  // namespace sim
