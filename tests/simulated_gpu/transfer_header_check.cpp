// Holds what transfer_calls.h declares against a vendor's own header. It is compiled, never linked.
#include "header_check.cpp"  // NOLINT(bugprone-suspicious-include): it holds only checks
#include "probes/transfer_calls.h"

#ifndef CHECK_HIP
#include <cudaTypedefs.h>
#endif

namespace opprof::gpu {
namespace {

using namespace probes;

#define CHECK_OWN_TRANSFER(member, name, parameters) CHECK(#name, name, Status parameters)

#ifdef CHECK_HIP
OPPROF_HIP_TRANSFER_CALLS(CHECK_OWN_TRANSFER)
static_assert(kPeerAlreadyEnabled == hipErrorPeerAccessAlreadyEnabled && kAttachGlobal == hipMemAttachGlobal);
static_assert(kPortablePinned == hipHostMallocPortable && kHostOrdinal == hipCpuDeviceId);
static_assert(kAnyDirection == hipMemcpyDefault);
#else
// The symbol of this name is CUDA 8's function, whatever the header now means by it.
#undef cuMemPrefetchAsync
std::remove_pointer_t<PFN_cuMemPrefetchAsync_v8000> cuMemPrefetchAsync;
OPPROF_CUDA_TRANSFER_CALLS(CHECK_OWN_TRANSFER)
static_assert(kPeerAlreadyEnabled == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
static_assert(kAttachGlobal == CU_MEM_ATTACH_GLOBAL && kPortablePinned == CU_MEMHOSTALLOC_PORTABLE);
static_assert(kHostOrdinal == CU_DEVICE_CPU);
#endif
OPPROF_TRANSFER_CALLS(CHECK_SHARED)

}  // namespace
}  // namespace opprof::gpu
