#include "api/boundary.h"
#include "device/gpu_device.h"
#include "opprof_gpu.h"

using namespace opprof;
using namespace opprof::api;

int opprof_gpu_is_in_use(int vendor, int ordinal) {
  return guarded([&] {
    try {
      const gpu::Vendor maker = vendor == OPPROF_HIP ? gpu::Vendor::kHip : gpu::Vendor::kCuda;
      return gpu::GpuDevice::of(maker, ordinal).is_in_use() ? 1 : 0;
    } catch (const DeviceError&) {
      return 0;
    }
  });
}

int64_t opprof_gpu_spare_bytes(opprof_device gpu) {
  const std::optional<size_t> bytes = guarded(
      [&] { return is_gpu(gpu) ? queue_of(gpu, nullptr).value().device->spare_bytes() : std::nullopt; });
  return bytes ? static_cast<int64_t>(*bytes) : OPPROF_UNKNOWN;
}

void opprof_expect_collectives() {
  guarded([] { Session::instance().expect_collectives(); });
}
