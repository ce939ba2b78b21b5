#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "device/device.h"
#include "device/gpu_driver.h"

namespace opprof::gpu {

// What the driver says of a device. 0 is unknown.
struct Facts {
  std::string model;
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t last_cache_bytes = 0;      // at most
  double peak_bytes_per_second = 0;  // from the memory's clock and bus, on CUDA
};

// Runs a wait. A host callback in a stream may need a lock that the waiting thread holds, such as the GIL.
using Waiter = void (*)(const std::function<void()>& wait);
void set_waiter(Waiter waiter);
void run_wait(const std::function<void()>& wait);

// One CUDA or HIP device. It leaves the calling thread's current device as it found it.
class GpuDevice final : public Device {
 public:
  // Never destroyed: the driver may be gone by then. Throws DeviceError.
  static GpuDevice& of(Vendor vendor, int ordinal);

  // These two make no context.
  Facts facts() const;
  bool is_in_use() const;

  // If all of the stream's work is done, the driver is not asked about its stamps again, so it may be
  // destroyed.
  bool forget_if_idle(Stream stream) noexcept;

  Stamp stamp(Stream stream) override;
  void discard(Stamp stamp) noexcept override;
  bool has_reached(Stamp stamp) override;
  bool spans_include_idle() const override { return true; }
  std::unique_ptr<Hold> hold(Stream stream) override;
  bool is_busy(Stream stream) override;
  bool is_per_thread(Stream stream) const override;
  int64_t elapsed_ns(Stamp start, Stamp end) override;
  void wait_for(Stamp stamp) override;
  void synchronize(Stream stream) override;
  void synchronize_all() override;
  bool is_capturing(Stream stream) override;
  Stream private_stream() override;
  std::optional<size_t> spare_bytes() noexcept override;
  void* allocate(size_t bytes) noexcept override;
  void release(void* memory) noexcept override;
  void fill(void* memory, size_t bytes, Stream stream) override;
  void copy(void* to, const void* from, size_t bytes, Stream stream) override;
  bool flush_caches(Stream stream) override;

 private:
  class Current;

  // A stamp is the address of one of these.
  struct PooledEvent {
    Event event = nullptr;
    std::atomic<Stream> stream = nullptr;
    std::atomic<bool> is_forgotten = false;
  };

  GpuDevice(const Driver& driver, int ordinal);
  static PooledEvent& event_of(Stamp stamp);
  Context context() const;
  PooledEvent& take_event();
  int64_t last_cache_bytes() const;
  int attribute(int number) const;

  template <class Signature, class... Arguments>
  void wait_in(const Entry<Signature>& entry, Arguments... arguments);

  const Driver& driver_;
  int ordinal_;
  mutable std::atomic<Context> context_ = nullptr;  // CUDA's primary one, which its runtime uses

  std::mutex mutex_;
  std::deque<PooledEvent> events_;
  std::vector<PooledEvent*> spare_events_;
  Stream private_stream_ = nullptr;
  void* flush_buffer_ = nullptr;
  size_t flush_bytes_ = 0;
};

}  // namespace opprof::gpu
