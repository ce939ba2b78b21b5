// libcuda.so.1. A device's only context is its primary one.
#include "front_end.h"

using namespace sim;

namespace {

constexpr Handle kFirstContext = 0x100;

// What cuCtxPushCurrent has covered. The top of the stack is this_thread().device.
thread_local std::vector<int> covered_contexts;

template <typename Body>
Status driver_call(const char* api, Body body) {
  const std::scoped_lock lock(state().mutex);
  this_thread().api = api;
  return state().initialized ? body() : kNotInitialized;
}

#define DRIVER(...) return driver_call(__func__, [&]() -> Status { __VA_ARGS__; })

Handle context_of(int device) { return device == kNoContext ? 0 : kFirstContext + device; }

Status push_context(Handle context) {
  TRY(injected_fault("context"));
  if (context - kFirstContext >= kDeviceCount) return context != 0 ? kInvalidContext : kInvalidValue;
  const int covered = std::exchange(this_thread().device, context - kFirstContext);
  if (covered != kNoContext) covered_contexts.push_back(covered);
  return kSuccess;
}

Status pop_context(Handle* context) {
  int& device = this_thread().device;
  if (device == kNoContext) return kInvalidContext;
  if (context != nullptr) *context = context_of(device);
  device = covered_contexts.empty() ? kNoContext : covered_contexts.back();
  if (device != kNoContext) covered_contexts.pop_back();
  return kSuccess;
}

Status set_context(Handle context) {
  TRY(injected_fault("context"));
  if (context == 0) return this_thread().device == kNoContext ? kSuccess : pop_context(nullptr);
  if (context - kFirstContext >= kDeviceCount) return kInvalidContext;
  return give(&this_thread().device, context - kFirstContext);
}

Status stream_context(Handle handle, Handle* context) {
  Stream* stream;
  TRY(find_stream(handle, stream));
  return give(context, context_of(stream->device));
}

}  // namespace

EXPORT Status cuInit(unsigned flags) {
  const std::scoped_lock lock(state().mutex);
  TRY(injected_fault("init"));
  return flags != 0 ? kInvalidValue : give(&state().initialized, true);
}
EXPORT Status cuDriverGetVersion(int* version) { return give(version, 13000); }
EXPORT Status cuGetErrorName(Status status, const char** name) {
  *name = find_error(status) != nullptr ? find_error(status)->driver_name : nullptr;
  return *name != nullptr ? kSuccess : kInvalidValue;
}
EXPORT Status cuGetErrorString(Status status, const char** message) {
  *message = find_error(status) != nullptr ? find_error(status)->message : nullptr;
  return *message != nullptr ? kSuccess : kInvalidValue;
}
// NVRTC crashes if this is missing, and does without the table if it is refused.
EXPORT Status cuGetExportTable(const void**, const void*) { return kNotSupported; }

EXPORT Status cuDeviceGetCount(int* count) { DRIVER(return device_count(count)); }
EXPORT Status cuDeviceGet(int* device, int ordinal) {
  DRIVER(return is_device(ordinal) ? give(device, ordinal) : kInvalidDevice);
}
EXPORT Status cuDeviceGetName(char* name, int length, int device) {
  DRIVER(return device_name(name, length, device));
}
EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  DRIVER(return device_attribute(value, attribute, device));
}
EXPORT Status cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  DRIVER(return device_memory(bytes, device));
}

EXPORT Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  DRIVER(TRY(injected_fault("context")); if (!is_device(device)) return kInvalidDevice;
         state().has_context[device] = true; return give(context, context_of(device)));
}
EXPORT Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
  DRIVER(if (!is_device(device)) return kInvalidDevice; TRY(give(flags, 0));
         return give(is_active, state().has_context[device]));
}
EXPORT Status cuDevicePrimaryCtxRelease_v2(int device) {
  DRIVER(return is_device(device) ? kSuccess : kInvalidDevice);
}
EXPORT Status cuCtxGetCurrent(Handle* context) {
  DRIVER(return give(context, context_of(this_thread().device)));
}
EXPORT Status cuCtxSetCurrent(Handle context) { DRIVER(return set_context(context)); }
EXPORT Status cuCtxGetDevice(int* device) {
  DRIVER(return this_thread().device == kNoContext ? kInvalidContext : give(device, this_thread().device));
}
EXPORT Status cuCtxPushCurrent_v2(Handle context) { DRIVER(return push_context(context)); }
EXPORT Status cuCtxPopCurrent_v2(Handle* context) { DRIVER(return pop_context(context)); }
EXPORT Status cuCtxSynchronize() { DRIVER(return synchronize_device()); }

EXPORT Status cuEventCreate(Handle* event, unsigned flags) { DRIVER(return create_event(event, flags)); }
EXPORT Status cuEventDestroy_v2(Handle event) { DRIVER(return destroy_event(event)); }
EXPORT Status cuEventRecord(Handle event, Handle stream) { DRIVER(return record_event(event, stream)); }
EXPORT Status cuEventQuery(Handle event) { DRIVER(return query_event(event)); }
EXPORT Status cuEventSynchronize(Handle event) { DRIVER(return synchronize_event(event)); }
EXPORT Status cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  DRIVER(return elapsed_time(milliseconds, start, end));
}
EXPORT Status cuEventElapsedTime_v2(float* milliseconds, Handle start, Handle end) {
  DRIVER(return elapsed_time(milliseconds, start, end));
}

EXPORT Status cuStreamCreate(Handle* stream, unsigned flags) { DRIVER(return create_stream(stream, flags)); }
EXPORT Status cuStreamDestroy_v2(Handle stream) { DRIVER(return destroy_stream(stream)); }
EXPORT Status cuStreamSynchronize(Handle stream) { DRIVER(return synchronize_stream(stream)); }
EXPORT Status cuStreamQuery(Handle stream) { DRIVER(return query_stream(stream)); }
EXPORT Status cuLaunchHostFunc(Handle stream, void (*callback)(void*), void* data) {
  DRIVER(return launch_host_function(stream, [=] { callback(data); }));
}
EXPORT Status cuStreamGetCtx(Handle stream, Handle* context) {
  DRIVER(return stream_context(stream, context));
}
EXPORT Status cuStreamIsCapturing(Handle stream, int* status) {
  DRIVER(return capture_status(stream, status));
}
EXPORT Status cuThreadExchangeStreamCaptureMode(int* mode) { DRIVER(return exchange_capture_mode(mode)); }

EXPORT Status cuMemAlloc_v2(Address* address, std::size_t bytes) {
  DRIVER(return bytes ? allocate(address, bytes, Space::kDevice) : kInvalidValue);
}
EXPORT Status cuMemFree_v2(Address address) { DRIVER(return release(address)); }
EXPORT Status cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  DRIVER(return memory_info(free, total));
}
EXPORT Status cuMemsetD8Async(Address to, unsigned char value, std::size_t bytes, Handle stream) {
  DRIVER(return fill(to, value, bytes, stream));
}
EXPORT Status cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, Handle stream) {
  DRIVER(return copy_on_device(to, from, bytes, stream));
}

EXPORT Status cuModuleLoadData(Module** module, const void* image) {
  DRIVER(return load_module(module, image));
}
EXPORT Status cuModuleUnload(Module* module) { DRIVER(return unload_module(module)); }
EXPORT Status cuModuleGetFunction(const Kernel** kernel, Module* module, const char* name) {
  DRIVER(return find_function(kernel, module, name));
}
EXPORT Status cuFuncGetAttribute(int* value, int attribute, const Kernel*) {
  return function_attribute(value, attribute);
}
EXPORT Status cuFuncSetAttribute(const Kernel*, int, int) { return kSuccess; }
EXPORT Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const Kernel*, int, std::size_t) {
  return give(blocks, 2);
}
EXPORT Status cuLaunchKernel(const Kernel* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             unsigned, Handle stream, void** arguments, void**) {
  DRIVER(return launch(kernel, arguments, stream));
}
EXPORT Status cuLaunchCooperativeKernel(const Kernel* kernel, unsigned, unsigned, unsigned, unsigned,
                                        unsigned, unsigned, unsigned, Handle stream, void** arguments) {
  DRIVER(return launch(kernel, arguments, stream));
}
