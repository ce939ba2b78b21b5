#include "memory/log.h"

#include "platform/system.h"

namespace opprof {

MemoryLog& MemoryLog::instance() {
  static MemoryLog* const log = [] {
    auto* const made = new MemoryLog(Session::instance());
    system::lock_during_forks<MemoryLog>(made->mutex_);
    Session::instance().add_section("memory", [made](Snapshot&) { return made->section(); });
    return made;
  }();
  return *log;
}

bool MemoryLog::is_wanted() const noexcept {
  return session_.options().record_memory.get() && session_.is_recording() &&
         !ProfilerAllocations::is_active();
}

template <class Change>
void MemoryLog::update(const Change& change) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    if (const uint32_t epoch = session_.epoch(); used_in_.get() != epoch) {
      contents_ = {};
      used_in_.set(epoch);
    }
    change();
  } catch (const std::bad_alloc&) {
    contents_.has_run_out = true;
  }
}

void MemoryLog::allocated(const Allocation& allocation) noexcept {
  if (!is_wanted() || allocation.address == nullptr || allocation.bytes < 0) return;
  update([&] {
    contents_.devices[allocation.device].add(
        reinterpret_cast<uintptr_t>(allocation.address), allocation.bytes, allocation.moved_bytes,
        {allocation.op, allocation.stack, allocation.scope, allocation.kind}, since_start_ns());
  });
}

int64_t MemoryLog::freed(const void* address, DeviceId device, FreedBy by) noexcept {
  // A block that goes during a pause is gone after it. The flag may also have been cleared since it came.
  if (session_.is_stopped() || used_in_.get() != session_.epoch()) return 0;
  int64_t bytes = 0;
  update([&] {
    const auto usage = contents_.devices.find(device);
    if (usage == contents_.devices.end()) return;
    const auto block = reinterpret_cast<uintptr_t>(address);
    const MemoryKind kind = by == FreedBy::kAny ? MemoryKind::kUnknown : usage->second.kind_of(block);
    // Only the graph can have held what the backward pass frees. An optimiser's state outlives its step.
    if (by == FreedBy::kBackwardPass && (kind == MemoryKind::kOther || kind == MemoryKind::kActivation))
      usage->second.set_kind(block, MemoryKind::kSaved);
    if (by == FreedBy::kOptimizer && kind == MemoryKind::kOptimizerState)
      usage->second.set_kind(block, MemoryKind::kTemporary);
    bytes = usage->second.remove(block, since_start_ns());
  });
  return bytes;
}

void MemoryLog::used(const void* address, DeviceId device, MemoryKind kind, ScopeId layer,
                     int64_t earlier_bytes) noexcept {
  if (!is_wanted() || address == nullptr) return;
  update([&] {
    contents_.devices[device].note_use(reinterpret_cast<uintptr_t>(address), kind, layer, earlier_bytes);
  });
}

void MemoryLog::place(const PlacedTensor& tensor) noexcept {
  if (is_wanted()) update([&] { contents_.placed.place(tensor); });
}

}  // namespace opprof
