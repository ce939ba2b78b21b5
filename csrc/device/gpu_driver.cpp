#include "device/gpu_driver.h"

#include <variant>

namespace opprof::gpu {
namespace {

system::Library library_of(Vendor vendor) {
  system::Library found =
      vendor == Vendor::kCuda
          ? system::load_library({"libcuda.so.1"})
          : system::load_library({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"});
  if (found.handle == nullptr) throw DeviceError("no driver was found (" + found.failure + ")");
  return found;
}

}  // namespace

const Driver& Driver::of(Vendor vendor) {
  // A failure is kept too: looking for a library is far too slow to do at each op.
  using Outcome = std::variant<const Driver*, std::string>;
  const auto load = [vendor]() -> const Outcome* {
    try {
      return new Outcome(new Driver(vendor, library_of(vendor)));
    } catch (const DeviceError& error) {
      return new Outcome(error.what());
    }
  };
  const auto unwrap = [](const Outcome* outcome) -> const Driver& {
    if (const auto* why = std::get_if<std::string>(outcome)) throw DeviceError(*why);
    return *std::get<const Driver*>(*outcome);
  };
  if (vendor == Vendor::kCuda) {
    static const Outcome* const cuda = load();
    return unwrap(cuda);
  }
  static const Outcome* const hip = load();
  return unwrap(hip);
}

Driver::Driver(Vendor of_vendor, const system::Library& found)
    : vendor(of_vendor),
      attributes(vendor == Vendor::kCuda ? kCudaAttributes : kHipAttributes),
      library(found.name),
      handle(found.handle) {
  // From CUDA 12.8 on, the plain name stands for an older function.
  const char* const newer = "cuEventElapsedTime_v2";
  if (vendor == Vendor::kCuda && system::find_symbol(handle, newer) != nullptr)
    elapsed_ms = find<Status(float*, Event, Event)>(newer, nullptr);

  const Status started = attempt(init, 0U);
  // HIP without a device fails both calls, and only the second says why.
  const Status counted = attempt(device_count, &devices);
  if (started == kNoDevice || counted == kNoDevice || (counted == kSuccess && devices == 0)) {
    throw DeviceError(library + " finds no device");
  }
  check(started, init.name);
  check(counted, device_count.name);
}

std::string Driver::version_text() const {
  int number = 0;
  require(version, &number);
  const auto [major, minor] = vendor == Vendor::kCuda ? std::pair{1000, 10} : std::pair{10'000'000, 100'000};
  return std::to_string(number / major) + "." + std::to_string(number % major / minor);
}

std::string Driver::text_of(Status status) const {
  const char* text = nullptr;
  if (vendor == Vendor::kCuda) {
    cuda_error_text.call(status, &text);
  } else {
    text = hip_error_text.call(status);
  }
  return std::string(text != nullptr ? text : "unknown error") + " (" + std::to_string(status) + ")";
}

}  // namespace opprof::gpu
