// Holds what gpu_driver.h declares against a vendor's own header. It is compiled, never linked.
#include <string_view>
#include <type_traits>

#include "device/gpu_driver.h"

#ifdef CHECK_HIP
#define __HIP_DISABLE_CPP_FUNCTIONS__  // overloads, which have no symbol
#include <hip/hip_runtime_api.h>
#else
#include <cuda.h>
#endif

namespace opprof::gpu {
namespace {

template <class Type>
constexpr bool kIsWhole = std::is_integral_v<Type> || std::is_enum_v<Type>;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool are_alike(OurResult (*ours)(Ours...), TheirResult (*theirs)(Theirs...));

// Whether the two are passed alike. Our void* stands for any handle or device address.
template <class Ours, class Theirs>
constexpr bool is_alike() {
  if constexpr (std::is_function_v<Ours> && std::is_function_v<Theirs>) {
    return are_alike(static_cast<Ours*>(nullptr), static_cast<Theirs*>(nullptr));
  } else if constexpr (std::is_void_v<Ours>) {
    return std::is_void_v<Theirs>;
  } else if constexpr (std::is_void_v<std::remove_pointer_t<Ours>>) {
    return std::is_pointer_v<Theirs> || (kIsWhole<Theirs> && sizeof(Theirs) == sizeof(void*));
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return is_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else {
    return std::is_same_v<Ours, Theirs> ||
           (kIsWhole<Ours> && kIsWhole<Theirs> && sizeof(Ours) == sizeof(Theirs));
  }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool are_alike(OurResult (* /*ours*/)(Ours...), TheirResult (* /*theirs*/)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return is_alike<OurResult, TheirResult>() && (is_alike<Ours, Theirs>() && ...);
  }
  return false;
}

template <class Ours, class Theirs>
constexpr bool kMatches = are_alike(static_cast<Ours*>(nullptr), static_cast<Theirs*>(nullptr));

static_assert(!kMatches<int(int), int(int, int)> && !kMatches<int(int*), int(size_t*)> &&
              !kMatches<int(float*), int(int*)> && !kMatches<int(void*), int(int)>);

// A header may give a name to a newer function by a macro. The driver looks for this one's itself.
constexpr bool is_the_symbol(std::string_view asked, std::string_view meant) {
  return asked == meant || meant == "cuEventElapsedTime_v2";
}

#define CHECK(text, name, signature)                        \
  static_assert(kMatches<signature, decltype(name)>, text); \
  static_assert(is_the_symbol(text, #name), text);
#define CHECK_OWN(member, name, result, parameters) CHECK(#name, name, result parameters)

#ifdef CHECK_HIP
#define CHECK_SHARED(member, cuda, hip, parameters) CHECK(#hip, hip, Status parameters)
OPPROF_HIP_CALLS(CHECK_OWN)
static_assert(kSuccess == hipSuccess && kNoDevice == hipErrorNoDevice && kNotReady == hipErrorNotReady);
static_assert(kWouldJoinCapture == hipErrorStreamCaptureImplicit);
static_assert(kTimingEvent == hipEventDefault && kNonBlockingStream == hipStreamNonBlocking);
static_assert(kNotCapturing == hipStreamCaptureStatusNone && kRelaxedCapture == hipStreamCaptureModeRelaxed);
#ifdef hipEventDisableSystemFence
static_assert(kHipEventWithoutFence == hipEventDisableSystemFence);
#endif
static_assert(kHipAttributes.l2_bytes == hipDeviceAttributeL2CacheSize);
static_assert(kHipAttributes.memory_kilohertz == hipDeviceAttributeMemoryClockRate);
static_assert(kHipAttributes.bus_bits == hipDeviceAttributeMemoryBusWidth);
#else
#define CHECK_SHARED(member, cuda, hip, parameters) CHECK(#cuda, cuda, Status parameters)
OPPROF_CUDA_CALLS(CHECK_OWN)
static_assert(kSuccess == CUDA_SUCCESS && kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kNotReady == CUDA_ERROR_NOT_READY && kWouldJoinCapture == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
static_assert(kTimingEvent == CU_EVENT_DEFAULT && kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kNotCapturing == CU_STREAM_CAPTURE_STATUS_NONE);
static_assert(kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(kCudaAttributes.l2_bytes == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
static_assert(kCudaAttributes.memory_kilohertz == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
static_assert(kCudaAttributes.bus_bits == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
#endif
OPPROF_GPU_CALLS(CHECK_SHARED)

}  // namespace
}  // namespace opprof::gpu
