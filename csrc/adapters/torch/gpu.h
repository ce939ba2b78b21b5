// Finds the queue of a GPU op through c10's device-generic interfaces, so that no vendor's SDK is needed.
#pragma once

#include <c10/core/impl/VirtualGuardImpl.h>

#include <array>
#include <atomic>

#include "opprof.h"

namespace opprof::pytorch {

struct GpuQueue {
  opprof_device device = 0;  // 0 if the op cannot be timed there
  void* stream = nullptr;
};

inline opprof_device gpu_numbered(c10::DeviceIndex ordinal) {
  // With the epoch, so that a driver's failure is tried once, and noted, in each session.
  static std::array<std::atomic<uint64_t>, 128> known;
  std::atomic<uint64_t>& cell = known.at(static_cast<size_t>(ordinal));
  const uint64_t epoch = opprof_epoch();
  if (const uint64_t held = cell.load(); held >> 32U == epoch) return static_cast<opprof_device>(held);
  const opprof_device device = opprof_gpu(OPPROF_TORCH_IS_ROCM ? OPPROF_HIP : OPPROF_CUDA, ordinal);
  cell.store((epoch << 32U) | device);
  return device;
}

// A template, so that it compiles with a PyTorch that does not give out its streams.
template <class Guard = c10::impl::VirtualGuardImpl>
GpuQueue current_queue(c10::Device device) {
  if constexpr (requires(Guard guard) { guard.getStream(device).native_handle(); }) {
    const Guard guard(device.type());
    if (!device.has_index()) device = guard.getDevice();
    return {gpu_numbered(device.index()), guard.getStream(device).native_handle()};
  }
  opprof_note(
      "This PyTorch does not give out its GPU streams, so GPU ops show only the host's time. 2.13 does.");
  return {};
}

}  // namespace opprof::pytorch
