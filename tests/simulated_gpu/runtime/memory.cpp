// Device memory is host memory that is mapped lazily, so copies and memsets move real data.
#include <sys/mman.h>

#include <cmath>
#include <cstring>

#include "simulator.h"

namespace sim {
namespace {

// Flushing an AMD GPU's caches fills 512 MB, which a test cannot spare.
constexpr std::size_t kMostFilledBytes = 32 << 20;

void* as_pointer(Address address) { return reinterpret_cast<void*>(address); }

bool on_device(const Allocation* allocation) {
  return allocation != nullptr && allocation->space != Space::kPinned;
}

bool overruns(const Allocation* allocation, Address address, std::size_t bytes) {
  return allocation != nullptr && bytes > allocation->base + allocation->bytes - address;
}

std::size_t available_bytes(int device) {
  const std::size_t total_bytes = state().settings.memory_bytes;
  return total_bytes - std::min(total_bytes, state().used_bytes[device]);
}

const char* copy_kind(const Allocation* to, const Allocation* from) {
  if (on_device(from)) return on_device(to) ? "memcpy_d2d" : "memcpy_d2h";
  return on_device(to) ? "memcpy_h2d" : "memcpy_h2h";
}

}  // namespace

const Allocation* find_allocation(Address address) {
  const auto after = state().allocations.upper_bound(address);
  if (after == state().allocations.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  return address < allocation.base + allocation.bytes ? &allocation : nullptr;
}

void note_pointer(Call& call, Address address) {
  if (!state().settings.logging) return;
  const Allocation* allocation = find_allocation(address);
  if (on_device(allocation)) call.pointers.push_back({address, allocation->base});
}

Status allocate(Address* address, std::size_t bytes, Space space) {
  return logged(space == Space::kPinned ? "host_malloc" : "malloc", [&](Call& call) -> Status {
    call.bytes = bytes;
    if (call.device == kNoContext) return kInvalidContext;
    if (!address) return kInvalidValue;
    TRY(check_unsafe_call());
    *address = 0;
    if (bytes == 0) return kSuccess;
    if (space == Space::kDevice && bytes > available_bytes(call.device)) return kOutOfMemory;
    void* mapped =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED) return kOutOfMemory;
    *address = reinterpret_cast<Address>(mapped);
    state().allocations[*address] = {*address, bytes, call.device, space};
    if (space == Space::kDevice) state().used_bytes[call.device] += bytes;
    note_pointer(call, *address);
    return kSuccess;
  });
}

Status release(Address address) {
  if (address == 0) return kSuccess;
  const Allocation* allocation = find_allocation(address);
  return logged(allocation != nullptr && !on_device(allocation) ? "host_free" : "free",
                [&](Call& call) -> Status {
                  if (!allocation || allocation->base != address) return kInvalidValue;
                  call.device = allocation->device;
                  call.bytes = allocation->bytes;
                  note_pointer(call, address);
                  TRY(check_unsafe_call());
                  wait_for_device(call.device);  // as on hardware, where queued work may still use the memory
                  if (allocation->space == Space::kDevice) state().used_bytes[call.device] -= call.bytes;
                  munmap(as_pointer(address), call.bytes);
                  state().allocations.erase(address);
                  return kSuccess;
                });
}

Nanoseconds transfer_ns(std::size_t bytes) {
  return std::llround(static_cast<double>(bytes) * 1e9 / state().settings.bytes_per_second);
}

Status memory_info(std::size_t* free_bytes, std::size_t* total_bytes) {
  TRY(injected_fault("memory_info"));
  if (this_thread().device == kNoContext) return kInvalidContext;
  if (free_bytes != nullptr) *free_bytes = available_bytes(this_thread().device);
  if (total_bytes != nullptr) *total_bytes = state().settings.memory_bytes;
  return kSuccess;
}

Status copy(Address to, Address from, std::size_t bytes, Handle handle, bool blocks) {
  const Allocation* target = find_allocation(to);
  const Allocation* source = find_allocation(from);
  return logged(copy_kind(target, source), [&](Call& call) -> Status {
    Stream* stream;
    call.bytes = bytes;
    note_pointer(call, from);
    note_pointer(call, to);
    TRY(use_stream(handle, call, stream));
    if (bytes == 0) return kSuccess;
    if (!to || !from || overruns(target, to, bytes) || overruns(source, from, bytes)) return kInvalidValue;
    // The host always waits for a copy into pageable memory, and never for one within the device.
    const bool waits = !target || (blocks && !(on_device(target) && on_device(source)));
    if (waits) await_host_function(*stream);
    enqueue(*stream, call, transfer_ns(bytes),
            [=] { std::memmove(as_pointer(to), as_pointer(from), bytes); });
    if (waits) wait_until(call.end_ns);
    return kSuccess;
  });
}

Status copy_on_device(Address to, Address from, std::size_t bytes, Handle stream) {
  if (bytes == 0 || (find_allocation(to) != nullptr && find_allocation(from) != nullptr))
    return copy(to, from, bytes, stream, false);
  return logged("memcpy_d2d", [](Call&) { return kInvalidValue; });
}

Status fill(Address to, int value, std::size_t bytes, Handle handle) {
  return logged("memset", [&](Call& call) -> Status {
    Stream* stream;
    call.bytes = bytes;
    note_pointer(call, to);
    TRY(use_stream(handle, call, stream));
    if (bytes == 0) return kSuccess;
    const Allocation* target = find_allocation(to);
    if (!target || overruns(target, to, bytes)) return kInvalidValue;
    const std::size_t written = std::min(bytes, kMostFilledBytes);
    return enqueue(*stream, call, transfer_ns(bytes), [=] { std::memset(as_pointer(to), value, written); });
  });
}

}  // namespace sim
