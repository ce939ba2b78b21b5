#pragma once

#include <cstdint>

namespace opprof {

// The host's time. It is passed in, so that tests can assert exact figures.
class Clock {
 public:
  virtual ~Clock() = default;

  // Monotonic, from an arbitrary origin.
  [[gnu::always_inline]] int64_t now_ns() noexcept {
#ifdef __x86_64__
    if (ns_per_tick_ != 0) {
      return static_cast<int64_t>((static_cast<__uint128_t>(__builtin_ia32_rdtsc()) * ns_per_tick_) >> 32U);
    }
#endif
    return read_ns();
  }

  // The time between two consecutive reads. It is subtracted from every measured time.
  virtual int64_t cost_ns() const noexcept = 0;

 protected:
  virtual int64_t read_ns() noexcept = 0;

  // If set, the processor's cycle counter is read in place, with no call. It is in 32.32 fixed point.
  uint64_t ns_per_tick_ = 0;
};

}  // namespace opprof
