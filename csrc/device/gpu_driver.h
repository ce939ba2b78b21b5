// The calls into a GPU's driver. CUDA and HIP differ by the names in one table, and neither is needed to
// build.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "device/device.h"
#include "platform/system.h"

namespace opprof::gpu {

enum class Vendor : uint8_t { kCuda, kHip };

using Status = int;
using Event = void*;
using Context = void*;

// Both vendors give these the same numbers.
constexpr Status kSuccess = 0;
constexpr Status kNoDevice = 100;
constexpr Status kNotReady = 600;
constexpr Status kWouldJoinCapture = 906;
constexpr unsigned kTimingEvent = 0;
constexpr uintptr_t kPerThreadStream = 2;
constexpr unsigned kNonBlockingStream = 1;
constexpr int kNotCapturing = 0;
constexpr int kRelaxedCapture = 2;

// Without it, each HIP event writes back and invalidates the caches.
constexpr unsigned kHipEventWithoutFence = 0x20000000;

using HostFunction = void (*)(void*);
using HipCallback = void (*)(Stream, Status, void*);

struct Attributes {
  int l2_bytes;
  int memory_kilohertz;
  int bus_bits;
};
constexpr Attributes kCudaAttributes{38, 36, 37};
constexpr Attributes kHipAttributes{19, 60, 59};

// X(member, CUDA's name, HIP's name, parameters). Each returns a Status.
#define OPPROF_GPU_CALLS(X)                                                                               \
  X(init, cuInit, hipInit, (unsigned))                                                                    \
  X(version, cuDriverGetVersion, hipRuntimeGetVersion, (int*))                                            \
  X(device_count, cuDeviceGetCount, hipGetDeviceCount, (int*))                                            \
  X(device_name, cuDeviceGetName, hipDeviceGetName, (char*, int, int))                                    \
  X(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, (int*, int, int))                      \
  X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t*, int))                                \
  X(current_device, cuCtxGetDevice, hipGetDevice, (int*))                                                 \
  X(synchronize_device, cuCtxSynchronize, hipDeviceSynchronize, ())                                       \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, (Event*, unsigned))                             \
  X(record_event, cuEventRecord, hipEventRecord, (Event, Stream))                                         \
  X(query_event, cuEventQuery, hipEventQuery, (Event))                                                    \
  X(synchronize_event, cuEventSynchronize, hipEventSynchronize, (Event))                                  \
  X(elapsed_ms, cuEventElapsedTime, hipEventElapsedTime, (float*, Event, Event))                          \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (Stream*, unsigned))                         \
  X(synchronize_stream, cuStreamSynchronize, hipStreamSynchronize, (Stream))                              \
  X(query_stream, cuStreamQuery, hipStreamQuery, (Stream))                                                \
  X(capture_status, cuStreamIsCapturing, hipStreamIsCapturing, (Stream, int*))                            \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, (int*)) \
  X(allocate, cuMemAlloc_v2, hipMalloc, (void**, size_t))                                                 \
  X(release, cuMemFree_v2, hipFree, (void*))                                                              \
  X(memory_room, cuMemGetInfo_v2, hipMemGetInfo, (size_t*, size_t*))                                      \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, (void*, unsigned char, size_t, Stream))                      \
  X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, (void*, const void*, size_t, Stream))

// X(member, name, result, parameters): where the two do not match.
#define OPPROF_CUDA_CALLS(X)                                                       \
  X(retain_context, cuDevicePrimaryCtxRetain, Status, (Context*, int))             \
  X(context_state, cuDevicePrimaryCtxGetState, Status, (int, unsigned*, int*))     \
  X(launch_host_function, cuLaunchHostFunc, Status, (Stream, HostFunction, void*)) \
  X(current_context, cuCtxGetCurrent, Status, (Context*))                          \
  X(push_context, cuCtxPushCurrent_v2, Status, (Context))                          \
  X(pop_context, cuCtxPopCurrent_v2, Status, (Context*))                           \
  X(cuda_error_text, cuGetErrorString, Status, (Status, const char**))

#define OPPROF_HIP_CALLS(X)                                                             \
  X(select_device, hipSetDevice, Status, (int))                                         \
  X(add_callback, hipStreamAddCallback, Status, (Stream, HipCallback, void*, unsigned)) \
  X(take_last_error, hipGetLastError, Status, ())                                       \
  X(hip_error_text, hipGetErrorString, const char*, (Status))

// These turn a table into members that find their functions as they are constructed. A call of the
// other vendor's stays null.
// NOLINTBEGIN(bugprone-macro-parentheses): these are types
#define OPPROF_SHARED_ENTRY(member, cuda, hip, parameters) \
  gpu::Entry<gpu::Status parameters> member{find<gpu::Status parameters>(#cuda, #hip)};
#define OPPROF_CUDA_ENTRY(member, name, result, parameters) \
  gpu::Entry<result parameters> member{find<result parameters>(#name, nullptr)};
#define OPPROF_HIP_ENTRY(member, name, result, parameters) \
  gpu::Entry<result parameters> member{find<result parameters>(nullptr, #name)};
// NOLINTEND(bugprone-macro-parentheses)

// A function of the driver's, with its name for messages.
template <class Signature>
struct Entry {
  Signature* call = nullptr;
  const char* name = nullptr;
};

class Driver {
 public:
  // Loads and initialises the driver the first time. That breaks the GPU for a later fork, so ask late.
  // Throws DeviceError, saying why, if there is no driver or no device.
  static const Driver& of(Vendor vendor);

  // "cuda" or "hip".
  static const char* name_of(Vendor vendor) { return vendor == Vendor::kCuda ? "cuda" : "hip"; }

  // For a call that may fail. It leaves no error behind for the program to find.
  template <class Signature, class... Arguments>
  Status attempt(const Entry<Signature>& entry, Arguments... arguments) const noexcept {
    const Status status = entry.call(arguments...);
    if (status != kSuccess && vendor == Vendor::kHip) take_last_error.call();
    return status;
  }

  template <class Signature, class... Arguments>
  void require(const Entry<Signature>& entry, Arguments... arguments) const {
    check(attempt(entry, arguments...), entry.name);
  }

  void check(Status status, const char* call) const {
    if (status != kSuccess) throw DeviceError(std::string(call) + " failed: " + text_of(status));
  }

  // The newest CUDA that the driver serves, or HIP's own version, as in "13.0".
  std::string version_text() const;

  // Throws DeviceError if the library lacks this vendor's function.
  template <class Signature>
  Entry<Signature> find(const char* cuda_name, const char* hip_name) const {
    const char* const name = vendor == Vendor::kCuda ? cuda_name : hip_name;
    void* const call = name != nullptr ? system::find_symbol(handle, name) : nullptr;
    if (name != nullptr && call == nullptr) throw DeviceError(library + " is too old: it has no " + name);
    return {reinterpret_cast<Signature*>(call), name};
  }

  Vendor vendor;
  Attributes attributes;
  std::string library;
  void* handle;
  int devices = 0;

  OPPROF_GPU_CALLS(OPPROF_SHARED_ENTRY)
  OPPROF_CUDA_CALLS(OPPROF_CUDA_ENTRY)
  OPPROF_HIP_CALLS(OPPROF_HIP_ENTRY)

 private:
  Driver(Vendor of_vendor, const system::Library& found);
  std::string text_of(Status status) const;
};

}  // namespace opprof::gpu
