// Which of CUDA's functions queue work, or begin or end a capture.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "activity/cupti.h"

namespace opprof::activity {

enum class ApiRole : uint8_t { kNone, kKernel, kGraph, kCopy, kCaptureBegin, kCaptureEnd };

// By name, so that the functions of later releases are known too.
ApiRole role_of(std::string_view function);

class LaunchCalls {
 public:
  explicit LaunchCalls(const cupti::Library& library);

  ApiRole role(uint32_t domain, uint32_t id) const {
    return domain < roles_.size() && id < cupti::kMostCallbackIds ? roles_[domain][id] : ApiRole::kNone;
  }

  // Asks for a callback at each. Throws DeviceError if that fails for all kernel launches.
  void enable(const cupti::Library& library, cupti::Subscriber subscriber) const;

 private:
  std::array<std::array<ApiRole, cupti::kMostCallbackIds>, cupti::kRuntimeDomain + 1> roles_{};
};

}  // namespace opprof::activity
