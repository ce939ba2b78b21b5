// The driver's calls that only the transfer probe needs.
#pragma once

#include "device/gpu_driver.h"

namespace opprof::probes {

// Both vendors give these the same numbers.
constexpr gpu::Status kPeerAlreadyEnabled = 704;
constexpr unsigned kAttachGlobal = 1;
constexpr unsigned kPortablePinned = 1;
constexpr int kHostOrdinal = -1;
// HIP's: tell the direction from the addresses, as CUDA's call always does.
constexpr int kAnyDirection = 4;

// X(member, CUDA's name, HIP's name, parameters). Each returns a Status. CUDA 13's header gives the name
// cuMemPrefetchAsync to a newer function, and its driver keeps this one.
#define OPPROF_TRANSFER_CALLS(X)                                                           \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (gpu::Event))                       \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (Stream))                        \
  X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, (void**, size_t, unsigned))            \
  X(release_pinned, cuMemFreeHost, hipHostFree, (void*))                                   \
  X(allocate_managed, cuMemAllocManaged, hipMallocManaged, (void**, size_t, unsigned))     \
  X(prefetch, cuMemPrefetchAsync, hipMemPrefetchAsync, (const void*, size_t, int, Stream)) \
  X(can_reach_peer, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, (int*, int, int))

// X(member, name, parameters): where the two do not match.
#define OPPROF_CUDA_TRANSFER_CALLS(X)                               \
  X(cuda_copy, cuMemcpyAsync, (void*, const void*, size_t, Stream)) \
  X(cuda_enable_peer, cuCtxEnablePeerAccess, (gpu::Context, unsigned))

#define OPPROF_HIP_TRANSFER_CALLS(X)                                     \
  X(hip_copy, hipMemcpyAsync, (void*, const void*, size_t, int, Stream)) \
  X(hip_enable_peer, hipDeviceEnablePeerAccess, (int, unsigned))

#define OPPROF_CUDA_TRANSFER_ENTRY(member, name, parameters) \
  OPPROF_CUDA_ENTRY(member, name, gpu::Status, parameters)
#define OPPROF_HIP_TRANSFER_ENTRY(member, name, parameters) \
  OPPROF_HIP_ENTRY(member, name, gpu::Status, parameters)

struct TransferCalls {
  // Throws DeviceError if the driver lacks one.
  explicit TransferCalls(const gpu::Driver& of_driver) : driver(of_driver) {}

  // These act on the calling thread, and leave it on `ordinal`: call them only on a thread of the probe's.
  void select(int ordinal) const;
  // Without the hardware for it, the driver copies through the host.
  void enable_peer(int ordinal, int peer) const;

  void copy(void* to, const void* from, size_t bytes, Stream stream) const;

  const gpu::Driver& driver;

  template <class Signature>
  gpu::Entry<Signature> find(const char* cuda_name, const char* hip_name) const {
    return driver.find<Signature>(cuda_name, hip_name);
  }

  OPPROF_TRANSFER_CALLS(OPPROF_SHARED_ENTRY)
  OPPROF_CUDA_TRANSFER_CALLS(OPPROF_CUDA_TRANSFER_ENTRY)
  OPPROF_HIP_TRANSFER_CALLS(OPPROF_HIP_TRANSFER_ENTRY)
};

}  // namespace opprof::probes
