// Finds the device and stream of GPU work, with no vendor's SDK.
#pragma once

#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <optional>

#include "opprof_gpu.h"

namespace opprof::pytorch {

constexpr int kGpuVendor = OPPROF_TORCH_IS_ROCM ? OPPROF_HIP : OPPROF_CUDA;

struct GpuQueue {
  opprof_device device = 0;  // 0 if the op cannot be timed there
  void* stream = nullptr;
};

// The GPU of this thread's last op, and of any thread's.
inline thread_local c10::DeviceIndex threads_last_gpu = -1;
inline std::atomic<c10::DeviceIndex> last_gpu = -1;

inline opprof_device gpu_numbered(c10::DeviceIndex ordinal) {
  // With the epoch, so that a driver's failure is tried once, and noted, in each session.
  static std::array<std::atomic<uint64_t>, 128> known;
  std::atomic<uint64_t>& cell = known.at(static_cast<size_t>(ordinal));
  const uint64_t epoch = opprof_epoch();
  if (const uint64_t held = cell.load(); held >> 32U == epoch) return static_cast<opprof_device>(held);
  const opprof_device device = opprof_gpu(kGpuVendor, ordinal);
  cell.store((epoch << 32U) | device);
  return device;
}

// `c10::Stream` gives out its handle only from PyTorch 2.13 on. AOTInductor's C interface has long done so,
// under this name on ROCm too.
inline std::optional<void*> current_stream(c10::DeviceIndex ordinal) {
  static const auto get = [] {
    void* const library =
        dlopen(OPPROF_TORCH_IS_ROCM ? "libtorch_hip.so" : "libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<int32_t (*)(int32_t, void**)>(
        library != nullptr ? dlsym(library, "aoti_torch_get_current_cuda_stream") : nullptr);
  }();
  void* stream = nullptr;
  return get != nullptr && get(ordinal, &stream) == 0 ? std::optional(stream) : std::nullopt;
}

inline GpuQueue current_queue(c10::Device device) {
  if (!device.has_index()) device = c10::impl::VirtualGuardImpl(device.type()).getDevice();
  const std::optional<void*> stream = current_stream(device.index());
  if (!stream) {
    opprof_note("This PyTorch does not give out its GPU streams, so GPU ops show only the host's time.");
    return {};
  }
  threads_last_gpu = device.index();
  last_gpu.store(device.index(), std::memory_order_relaxed);
  return {gpu_numbered(device.index()), *stream};
}

// For work that shows no tensors, such as a compiled region or a graph. It switches to its own device inside,
// so the current one is often just the default, on which timing it would make a context in every rank.
inline std::optional<c10::Device> likely_gpu() {
  const c10::DeviceIndex last = threads_last_gpu >= 0 ? threads_last_gpu : last_gpu.load();
  const c10::impl::VirtualGuardImpl guard(c10::kCUDA);
  const c10::DeviceIndex current = guard.getDevice().index();
  if (current != 0) return c10::Device(c10::kCUDA, current);
  if (last >= 0) return c10::Device(c10::kCUDA, last);
  for (c10::DeviceIndex ordinal = 0; ordinal < guard.deviceCount(); ++ordinal) {
    if (opprof_gpu_is_in_use(kGpuVendor, ordinal) != 0) return c10::Device(c10::kCUDA, ordinal);
  }
  return std::nullopt;
}

// How much scratch memory the device can give without putting the program at risk.
inline int64_t spare_bytes(c10::Device device) {
  if (device.is_cpu()) return opprof_spare_bytes();
  return device.is_cuda() ? opprof_gpu_spare_bytes(gpu_numbered(device.index())) : INT64_MAX;
}

}  // namespace opprof::pytorch
