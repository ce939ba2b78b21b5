#pragma once

#include <cstdint>

namespace opprof {

// The host's time. It is passed in, so that tests can assert exact figures.
class Clock {
 public:
  virtual ~Clock() = default;

  // Monotonic, from an arbitrary origin.
  virtual int64_t now_ns() noexcept = 0;

  // What an empty interval reads. It is taken off every measured time.
  virtual int64_t cost_ns() const noexcept = 0;
};

}  // namespace opprof
