#pragma once

#include <cstdint>
#include <optional>

#include "device/device.h"

namespace opprof {

struct Peek {
  int64_t copy_bytes;
  double bytes_per_second;  // read and written together
};

// The rate at which a copy on `device` moves `traffic_bytes`. Empty if its memory cannot be had.
// Throws DeviceError.
std::optional<Peek> measure_peek(Device& device, int64_t traffic_bytes);

}  // namespace opprof
