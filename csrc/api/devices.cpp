// The C API's devices: GPUs that opprof times itself, and accelerators whose times an engine reports.
#include <array>

#include "api/boundary.h"
#include "device/gpu_device.h"
#include "opprof_gpu.h"
#include "platform/system.h"

namespace opprof::api {
namespace {

// An accelerator that opprof has no driver for. The engine reports its times.
class ForeignDevice final : public Device {
 public:
  using Device::Device;

  Stamp stamp(Stream /*stream*/) override { throw DeviceError("its times must be given to opprof_add_time"); }
  int64_t elapsed_ns(Stamp /*start*/, Stamp /*end*/) override { return 0; }
  void* allocate(size_t /*bytes*/) noexcept override { return nullptr; }
  void release(void* /*memory*/) noexcept override {}
  void fill(void* /*memory*/, size_t /*bytes*/, Stream /*stream*/) override {}
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/, Stream /*stream*/) override {}
  bool flush_caches(Stream /*stream*/) override { return false; }
};

struct ForeignDevices {
  ForeignDevices() { system::lock_during_forks<ForeignDevices>(mutex); }

  std::mutex mutex;
  std::map<std::string, ForeignDevice> by_name;
};

std::array<SingleWriter<Device*>, UINT8_MAX + 1> devices;
std::array<SingleWriter<bool>, UINT8_MAX + 1> gpus;

opprof_device add_device(Device& device, bool is_gpu) {
  Session& session = Session::instance();
  const DeviceId id = session.device_id(device);
  session.expect_devices();
  gpus[id].set(is_gpu);
  if (is_gpu) has_gpus.set(true);
  devices[id].set(&device);
  return id;
}

gpu::GpuDevice& gpu_of(int vendor, int ordinal) {
  return gpu::GpuDevice::of(vendor == OPPROF_HIP ? gpu::Vendor::kHip : gpu::Vendor::kCuda, ordinal);
}

}  // namespace

std::optional<Queue> queue_of(opprof_device device, Stream stream) {
  if (device == kHostDevice) return Queue{&Session::instance().host(), kHostDevice, nullptr};
  if (device >= devices.size() || devices[device].get() == nullptr) return std::nullopt;
  return Queue{devices[device].get(), static_cast<DeviceId>(device), stream};
}

bool is_gpu(opprof_device device) { return device < gpus.size() && gpus[device].get(); }

}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

opprof_device opprof_define_device(const char* name) {
  return guarded([&]() -> opprof_device {
    const std::string text = text_of(name);
    if (text == Session::instance().host().name()) return kHostDevice;
    // Never destroyed: the session keeps their addresses.
    static auto& foreign = *new ForeignDevices;
    std::unique_lock lock(foreign.mutex);
    auto& known = foreign.by_name;
    if (known.size() > UINT8_MAX && known.count(text) == 0) return kHostDevice;
    Device& device = known.try_emplace(text, text).first->second;
    lock.unlock();
    return add_device(device, false);
  });
}

opprof_device opprof_gpu(int vendor, int ordinal) {
  return guarded([&]() -> opprof_device {
    try {
      return add_device(gpu_of(vendor, ordinal), true);
    } catch (const DeviceError& error) {
      const std::string name = (vendor == OPPROF_HIP ? "hip:" : "cuda:") + std::to_string(ordinal);
      Session::instance().note_failure(name, error.what());
      return kHostDevice;
    }
  });
}

int opprof_gpu_is_in_use(int vendor, int ordinal) {
  return guarded([&] {
    try {
      return gpu_of(vendor, ordinal).is_in_use() ? 1 : 0;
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
