// The numbers that stand for names in the C API.
#include <array>
#include <cstdio>
#include <cstring>

#include "api/boundary.h"
#include "device/gpu_device.h"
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

struct Names {
  std::mutex mutex;
  Interner<Frame> sources{PathInterner<Frame>::kCapacity};
  PathInterner<std::string> subscopes;
  std::map<std::string, ForeignDevice> foreign_devices;
};

// Never destroyed: threads may outlive main.
Names& names() {
  static Names* const all = [] {
    system::on_fork([] { names().mutex.lock(); }, [] { names().mutex.unlock(); },
                    [] { names().mutex.unlock(); });
    return new Names;
  }();
  return *all;
}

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

// The bytes of the UTF-8 character at `text`, or 0 if there is none.
size_t character_size(const unsigned char* text) {
  const unsigned lead = text[0];
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t size = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  unsigned point = lead & (0x7FU >> size);
  for (size_t at = 1; at < size; ++at) {
    if ((text[at] & 0xC0U) != 0x80) return 0;
    point = (point << 6U) | (text[at] & 0x3FU);
  }
  const bool is_overlong = size > 2 && point < (size == 3 ? 0x800U : 0x10000U);
  return is_overlong || (point >= 0xD800 && point < 0xE000) || point > 0x10FFFF ? 0 : size;
}

}  // namespace

std::string text_of(const char* text) {
  std::string valid;
  while (text != nullptr && *text != '\0') {
    const size_t size = character_size(reinterpret_cast<const unsigned char*>(text));
    if (size == 0) {
      std::array<char, 8> escape{};
      valid.append(escape.data(), std::snprintf(escape.data(), escape.size(), "\\x%02x", *text & 0xFF));
    }
    valid.append(text, size);
    text += std::max<size_t>(size, 1);
  }
  return valid;
}

std::optional<Queue> queue_of(opprof_device device, Stream stream) {
  if (device == kHostDevice) return Queue{&Session::instance().host(), kHostDevice, nullptr};
  if (device >= devices.size() || devices[device].get() == nullptr) return std::nullopt;
  return Queue{devices[device].get(), static_cast<DeviceId>(device), stream};
}

bool is_gpu(opprof_device device) { return device < gpus.size() && gpus[device].get(); }

StackId stack_of(opprof_source source) {
  std::unique_lock lock(names().mutex);
  if (source > names().sources.size()) return 0;
  const Frame frame = names().sources[source];
  lock.unlock();
  return Session::instance().extend_stack(0, frame);
}

ScopeId scope_of(opprof_subscope subscope, ScopeId outer) {
  std::unique_lock lock(names().mutex);
  if (!names().subscopes.has(subscope)) return outer;
  const std::vector<std::string> path = names().subscopes.steps_of(subscope);
  lock.unlock();
  for (const std::string& name : path) {
    outer = Session::instance().extend_scope(outer, name);
    if (outer == 0) break;
  }
  return outer;
}

}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

opprof_op opprof_define_library_op(const char* library, const char* name, const char* category) {
  opprof_init();
  if (library == nullptr || *library == '\0') library = "engine";
  return guarded(
      [&] { return Session::instance().intern_op({text_of(name), text_of(category), text_of(library)}); });
}

opprof_op opprof_define_op(const char* name, const char* category) {
  return opprof_define_library_op(nullptr, name, category);
}

opprof_dtype opprof_define_dtype(const char* name) {
  return guarded([&] { return Session::instance().intern_dtype(text_of(name)); });
}

opprof_counter opprof_define_counter(const char* name) {
  return guarded([&] { return Session::instance().intern_counter(text_of(name)); });
}

opprof_labels opprof_define_labels(opprof_labels others, const char* name, const char* value) {
  return guarded([&] { return Session::instance().extend_labels(others, {text_of(name), text_of(value)}); });
}

opprof_source opprof_define_source(const char* file, int line, const char* function) {
  return guarded([&] {
    const std::scoped_lock lock(names().mutex);
    return names().sources.intern({text_of(file), text_of(function), std::max(line, 0)});
  });
}

opprof_subscope opprof_define_subscope(opprof_subscope outer, const char* name) {
  return guarded([&] {
    const std::scoped_lock lock(names().mutex);
    return names().subscopes.extend(outer, text_of(name));
  });
}

opprof_device opprof_define_device(const char* name) {
  return guarded([&]() -> opprof_device {
    const std::string text = text_of(name);
    if (text == Session::instance().host().name()) return kHostDevice;
    std::unique_lock lock(names().mutex);
    auto& known = names().foreign_devices;
    if (known.size() > UINT8_MAX && known.count(text) == 0) return kHostDevice;
    Device& device = known.try_emplace(text, text).first->second;
    lock.unlock();
    return add_device(device, false);
  });
}

opprof_device opprof_gpu(int vendor, int ordinal) {
  return guarded([&]() -> opprof_device {
    const bool is_hip = vendor == OPPROF_HIP;
    try {
      return add_device(gpu::GpuDevice::of(is_hip ? gpu::Vendor::kHip : gpu::Vendor::kCuda, ordinal), true);
    } catch (const DeviceError& error) {
      Session::instance().note_failure((is_hip ? "hip:" : "cuda:") + std::to_string(ordinal), error.what());
      return kHostDevice;
    }
  });
}
