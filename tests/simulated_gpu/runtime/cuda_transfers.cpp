// The calls of libcuda.so.1 for host, managed and peer memory. It follows cuda_driver.cpp, which defines
// DRIVER.
#include "prefetch.h"

EXPORT Status cuMemHostAlloc(Address* address, std::size_t bytes, unsigned) {
  DRIVER(return allocate(address, bytes, Space::kPinned));
}
EXPORT Status cuMemFreeHost(Address address) { DRIVER(return release(address)); }
EXPORT Status cuMemAllocManaged(Address* address, std::size_t bytes, unsigned) {
  DRIVER(return allocate(address, bytes, Space::kManaged));
}
EXPORT Status cuMemPrefetchAsync(Address address, std::size_t bytes, int device, Handle stream) {
  DRIVER(return prefetch(address, bytes, device, stream));
}
EXPORT Status cuMemcpyAsync(Address to, Address from, std::size_t bytes, Handle stream) {
  DRIVER(return copy(to, from, bytes, stream, false));
}
EXPORT Status cuDeviceCanAccessPeer(int* can, int device, int peer) {
  DRIVER(return give(can, device != peer));
}
EXPORT Status cuCtxEnablePeerAccess(Handle peer, unsigned) {
  DRIVER(return peer == context_of(this_thread().device) ? kInvalidDevice : kSuccess);
}
