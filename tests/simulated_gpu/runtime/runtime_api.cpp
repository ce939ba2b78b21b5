// The calls that CUDA's runtime and HIP share but for their prefix.
#include "front_end.h"

using namespace sim;

namespace {

#ifdef SIMULATE_HIP
constexpr int kVersion = 70051831;
#else
constexpr int kVersion = 13000;
#endif

struct PointerAttributes {
  int type, device;
  Address device_pointer, host_pointer;
};

PointerAttributes describe_pointer(Address address) {
  enum { kUnregistered, kHost, kDevice, kManaged };
  const Allocation* allocation = find_allocation(address);
  if (allocation == nullptr) return {kUnregistered, -2, 0, address};
  if (allocation->space == Space::kDevice) return {kDevice, allocation->device, address, 0};
  return {allocation->space == Space::kPinned ? kHost : kManaged, allocation->device, address, address};
}

Status stream_flags(Handle handle, unsigned* flags) {
  Stream* stream;
  TRY(find_stream(handle, stream));
  return give(flags, !stream->blocking);
}

}  // namespace

EXPORT const char* API(GetErrorName)(Status status) {
  return find_error(status) != nullptr ? find_error(status)->runtime_name : "unrecognized error code";
}
EXPORT const char* API(GetErrorString)(Status status) {
  return find_error(status) != nullptr ? find_error(status)->message : "unrecognized error code";
}
EXPORT Status API(GetLastError)() {
  const std::scoped_lock lock(state().mutex);
  return std::exchange(this_thread().last_error, kSuccess);
}
EXPORT Status API(PeekAtLastError)() {
  const std::scoped_lock lock(state().mutex);
  return this_thread().last_error;
}
EXPORT Status API(DriverGetVersion)(int* version) { return give(version, kVersion); }
EXPORT Status API(RuntimeGetVersion)(int* version) { return give(version, kVersion); }

EXPORT Status API(GetDevice)(int* device) {
  RUNTIME_QUERY(return give(device, std::max(this_thread().device, 0)));
}
EXPORT Status API(SetDevice)(int device) {
  RUNTIME(return is_device(device) ? give(&this_thread().device, device) : kInvalidDevice);
}
EXPORT Status API(GetDeviceCount)(int* count) { RUNTIME_QUERY(return device_count(count)); }
EXPORT Status API(DeviceGetAttribute)(int* value, int attribute, int device) {
  RUNTIME_QUERY(return device_attribute(value, attribute, device));
}
EXPORT Status API(DeviceSynchronize)() { RUNTIME(return synchronize_device()); }
EXPORT Status API(DeviceCanAccessPeer)(int* can, int device, int peer) { return give(can, device != peer); }
EXPORT Status API(DeviceEnablePeerAccess)(int, unsigned) { return kSuccess; }

EXPORT Status API(Malloc)(Address* address, std::size_t bytes) {
  RUNTIME(return allocate(address, bytes, Space::kDevice));
}
EXPORT Status API(MallocManaged)(Address* address, std::size_t bytes, unsigned) {
  RUNTIME(return allocate(address, bytes, Space::kManaged));
}
EXPORT Status API(Free)(Address address) { RUNTIME(return release(address)); }
EXPORT Status API(MemGetInfo)(std::size_t* free, std::size_t* total) {
  RUNTIME(return memory_info(free, total));
}
EXPORT Status API(PointerGetAttributes)(PointerAttributes* attributes, Address address) {
  RUNTIME(return give(attributes, describe_pointer(address)));
}
EXPORT Status API(Memcpy)(Address to, Address from, std::size_t bytes, int) {
  RUNTIME(return copy(to, from, bytes, 0, true));
}
EXPORT Status API(MemcpyAsync)(Address to, Address from, std::size_t bytes, int, Handle stream) {
  RUNTIME(return copy(to, from, bytes, stream, false));
}
EXPORT Status API(MemcpyPeer)(Address to, int, Address from, int, std::size_t bytes) {
  RUNTIME(return copy(to, from, bytes, 0, true));
}
EXPORT Status API(MemcpyPeerAsync)(Address to, int, Address from, int, std::size_t bytes, Handle stream) {
  RUNTIME(return copy(to, from, bytes, stream, false));
}
EXPORT Status API(Memset)(Address to, int value, std::size_t bytes) {
  RUNTIME(return fill(to, value, bytes, 0));
}
EXPORT Status API(MemsetAsync)(Address to, int value, std::size_t bytes, Handle stream) {
  RUNTIME(return fill(to, value, bytes, stream));
}

EXPORT Status API(StreamCreate)(Handle* stream) { RUNTIME(return create_stream(stream, 0)); }
EXPORT Status API(StreamCreateWithFlags)(Handle* stream, unsigned flags) {
  RUNTIME(return create_stream(stream, flags));
}
EXPORT Status API(StreamCreateWithPriority)(Handle* stream, unsigned flags, int) {
  RUNTIME(return create_stream(stream, flags));
}
EXPORT Status API(StreamGetFlags)(Handle stream, unsigned* flags) {
  RUNTIME(return stream_flags(stream, flags));
}
EXPORT Status API(StreamGetPriority)(Handle, int* priority) { return give(priority, 0); }
EXPORT Status API(StreamDestroy)(Handle stream) { RUNTIME(return destroy_stream(stream)); }
EXPORT Status API(StreamSynchronize)(Handle stream) { RUNTIME(return synchronize_stream(stream)); }
EXPORT Status API(StreamQuery)(Handle stream) { RUNTIME(return query_stream(stream)); }
EXPORT Status API(StreamWaitEvent)(Handle stream, Handle event, unsigned) {
  RUNTIME(return wait_for_event(stream, event));
}
EXPORT Status API(LaunchHostFunc)(Handle stream, void (*callback)(void*), void* data) {
  RUNTIME(return launch_host_function(stream, [=] { callback(data); }));
}
EXPORT Status API(StreamAddCallback)(Handle stream, void (*callback)(Handle, Status, void*), void* data,
                                     unsigned) {
  RUNTIME(return launch_host_function(stream, [=] { callback(stream, kSuccess, data); }));
}

EXPORT Status API(EventCreate)(Handle* event) { RUNTIME(return create_event(event, 0)); }
EXPORT Status API(EventCreateWithFlags)(Handle* event, unsigned flags) {
  RUNTIME(return create_event(event, flags));
}
EXPORT Status API(EventDestroy)(Handle event) { RUNTIME(return destroy_event(event)); }
EXPORT Status API(EventRecord)(Handle event, Handle stream) { RUNTIME(return record_event(event, stream)); }
EXPORT Status API(EventQuery)(Handle event) { RUNTIME(return query_event(event)); }
EXPORT Status API(EventSynchronize)(Handle event) { RUNTIME(return synchronize_event(event)); }
EXPORT Status API(EventElapsedTime)(float* milliseconds, Handle start, Handle end) {
  RUNTIME(return elapsed_time(milliseconds, start, end));
}

EXPORT Status API(StreamBeginCapture)(Handle stream, int mode) {
  RUNTIME(return begin_capture(stream, mode));
}
EXPORT Status API(StreamEndCapture)(Handle stream, Handle* graph) {
  RUNTIME(return end_capture(stream, graph));
}
EXPORT Status API(StreamIsCapturing)(Handle stream, int* status) {
  RUNTIME(return capture_status(stream, status));
}
EXPORT Status API(ThreadExchangeStreamCaptureMode)(int* mode) { RUNTIME(return exchange_capture_mode(mode)); }
// The vendors differ in the further parameters, none of which matters here.
EXPORT Status API(GraphInstantiate)(Handle* executable, Handle graph) {
  RUNTIME(return instantiate_graph(executable, graph));
}
EXPORT Status API(GraphUpload)(Handle, Handle) { return kSuccess; }
EXPORT Status API(GraphLaunch)(Handle graph, Handle stream) { RUNTIME(return launch_graph(graph, stream)); }
EXPORT Status API(GraphDestroy)(Handle graph) { RUNTIME(return destroy_graph(graph)); }
EXPORT Status API(GraphExecDestroy)(Handle graph) { RUNTIME(return destroy_graph(graph)); }
