#include "activity/launch_calls.h"

namespace opprof::activity {

ApiRole role_of(std::string_view function) {
  const auto starts_with = [&](std::string_view word) { return function.substr(0, word.size()) == word; };
  for (const std::string_view prefix : {"__cuda", "cuda", "cu"}) {
    if (!starts_with(prefix)) continue;
    function.remove_prefix(prefix.size());
    break;
  }
  if (starts_with("Launch")) return starts_with("LaunchHostFunc") ? ApiRole::kNone : ApiRole::kKernel;
  if (starts_with("GraphLaunch")) return ApiRole::kGraph;
  if (starts_with("Memcpy") || starts_with("Memset")) return ApiRole::kCopy;
  if (starts_with("StreamBeginCapture")) return ApiRole::kCaptureBegin;
  return starts_with("StreamEndCapture") ? ApiRole::kCaptureEnd : ApiRole::kNone;
}

LaunchCalls::LaunchCalls(const cupti::Library& library) {
  for (const uint32_t domain : {cupti::kDriverDomain, cupti::kRuntimeDomain}) {
    for (uint32_t id = 1; id < cupti::kMostCallbackIds; ++id) {
      const char* name = nullptr;
      if (library.callback_name.call(domain, id, &name) == cupti::kSuccess && name != nullptr)
        roles_[domain][id] = role_of(name);
    }
  }
}

void LaunchCalls::enable(const cupti::Library& library, cupti::Subscriber subscriber) const {
  bool sees_kernels = false;
  for (const uint32_t domain : {cupti::kDriverDomain, cupti::kRuntimeDomain}) {
    for (uint32_t id = 1; id < cupti::kMostCallbackIds; ++id) {
      if (roles_[domain][id] == ApiRole::kNone) continue;
      // A function that CUDA has withdrawn may be refused.
      const bool is_enabled = library.enable_callback.call(1, subscriber, domain, id) == cupti::kSuccess;
      sees_kernels |= is_enabled && roles_[domain][id] == ApiRole::kKernel;
    }
  }
  if (!sees_kernels) throw DeviceError("CUPTI gives no callback for the launch of a kernel");
}

}  // namespace opprof::activity
