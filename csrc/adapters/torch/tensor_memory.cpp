// Sees the blocks that PyTorch's allocators give out, by redirecting calls that those make anyway.
// The official ways do not serve. The slot for a profiler is torch.profiler's, and holds for one thread. An
// allocator in front of PyTorch's changes each tensor's deleter, and CUDA's `record_stream` then does
// nothing.
#include "tensor_memory.h"

#include <c10/core/Allocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include "gpu.h"
#include "model_calls.h"

namespace opprof::pytorch {
namespace {

bool watches_memory = false;

opprof_memory_kind first_kind(const RunningOp& running) {
  if (running.is_optimizer) return OPPROF_MEMORY_OPTIMIZER_STATE;
  if (running.is_backward) return OPPROF_MEMORY_TEMPORARY;
  return running.is_in_layer ? OPPROF_MEMORY_ACTIVATION : OPPROF_MEMORY_OTHER;
}

void note_allocation(const void* address, int64_t bytes, opprof_device device) {
  const RunningOp running = running_op();
  const opprof_block block{address,    bytes,         device,          first_kind(running),
                           running.op, running.place, running.subscope};
  opprof_block_allocated(&block);
}

void note_free(const void* address, opprof_device device) {
  const RunningOp running = running_op();
  opprof_block_freed(address, device, running.is_backward ? 1 : 0,
                     running.is_optimizer || is_in_optimizer_step() ? 1 : 0);
}

void* observed_alloc_cpu(size_t bytes) {
  void* const address = c10::alloc_cpu(bytes);
  note_allocation(address, static_cast<int64_t>(bytes), 0);
  return address;
}

void observed_free_cpu(void* address) {
  note_free(address, 0);
  c10::free_cpu(address);
}

// A GPU's caching allocator reports every block, whether or not torch.profiler runs. It holds its lock.
void observed_report(void* address, int64_t change, size_t allocated, size_t reserved, c10::Device device) {
  c10::reportMemoryUsageToProfiler(address, change, allocated, reserved, device);
  if (const std::optional<opprof_device> gpu = device.is_cpu() ? std::nullopt : memory_device(device))
    change < 0 ? note_free(address, *gpu) : note_allocation(address, change, *gpu);
}

}  // namespace

std::optional<opprof_device> memory_device(c10::Device device) {
  if (device.is_cpu()) return 0;
  const opprof_device gpu = device.is_cuda() && device.has_index() ? gpu_numbered(device.index()) : 0;
  return gpu != 0 ? std::optional(gpu) : std::nullopt;
}

void watch_tensor_memory(const ModelHost& host) {
  if (std::exchange(watches_memory, true)) return;
  // Frees first: a block whose free is missed would count for ever.
  if (host.redirect("_ZN3c108free_cpuEPv", reinterpret_cast<void*>(observed_free_cpu)))
    host.redirect("_ZN3c109alloc_cpuEm", reinterpret_cast<void*>(observed_alloc_cpu));
  host.redirect("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
                reinterpret_cast<void*>(observed_report));
  watch_tensor_uses();
}

void unwatch_tensor_memory() {
  if (std::exchange(watches_memory, false)) unwatch_tensor_uses();
}

}  // namespace opprof::pytorch
