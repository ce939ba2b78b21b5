#pragma once

#include <mutex>
#include <optional>

#include "device/device.h"
#include "platform/clock.h"

namespace opprof {

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(Clock& clock) : Device("cpu"), clock_(clock) {}

  Stamp stamp(Stream stream) override;
  int64_t elapsed_ns(Stamp start, Stamp end) override;
  void* allocate(size_t bytes) noexcept override;
  void release(void* memory) noexcept override;
  void fill(void* memory, size_t bytes, Stream stream) override;
  void copy(void* to, const void* from, size_t bytes, Stream stream) override;
  bool flush_caches(Stream stream) override;

 private:
  Clock& clock_;
  std::once_flag flush_buffer_is_made_;
  std::optional<Scratch> flush_buffer_;
  size_t flush_bytes_ = 0;
};

}  // namespace opprof
