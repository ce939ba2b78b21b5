#include "probes/transfer_calls.h"

namespace opprof::probes {
namespace {

gpu::Context context_of(const gpu::Driver& driver, int ordinal) {
  gpu::Context context = nullptr;
  driver.require(driver.retain_context, &context, ordinal);
  return context;
}

}  // namespace

void TransferCalls::select(int ordinal) const {
  if (driver.vendor == gpu::Vendor::kHip) {
    driver.require(driver.select_device, ordinal);
    return;
  }
  gpu::Context current = nullptr;
  driver.require(driver.current_context, &current);
  if (current != nullptr) driver.require(driver.pop_context, &current);
  driver.require(driver.push_context, context_of(driver, ordinal));
}

void TransferCalls::enable_peer(int ordinal, int peer) const {
  select(ordinal);
  int can_reach = 0;
  driver.require(can_reach_peer, &can_reach, ordinal, peer);
  if (can_reach == 0) return;
  const bool is_cuda = driver.vendor == gpu::Vendor::kCuda;
  const gpu::Status status = is_cuda ? driver.attempt(cuda_enable_peer, context_of(driver, peer), 0U)
                                     : driver.attempt(hip_enable_peer, peer, 0U);
  if (status != kPeerAlreadyEnabled)
    driver.check(status, is_cuda ? cuda_enable_peer.name : hip_enable_peer.name);
}

void TransferCalls::copy(void* to, const void* from, size_t bytes, Stream stream) const {
  if (driver.vendor == gpu::Vendor::kCuda) {
    driver.require(cuda_copy, to, from, bytes, stream);
  } else {
    driver.require(hip_copy, to, from, bytes, kAnyDirection, stream);
  }
}

}  // namespace opprof::probes
