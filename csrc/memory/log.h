// What `record_memory` keeps: allocations and frees, and placed tensors.
#pragma once

#include <map>
#include <mutex>

#include "core/profiler_time.h"
#include "memory/placed_tensors.h"
#include "memory/usage.h"

namespace opprof {

struct Allocation {
  const void* address = nullptr;
  int64_t bytes = 0;
  OpId op = 0;
  StackId stack = 0;
  DeviceId device = kHostDevice;
  int64_t moved_bytes = 0;  // for a reallocation, what `freed` gave for the old block
  ScopeId scope = 0;
  MemoryKind kind = MemoryKind::kUnknown;
};

enum class FreedBy : uint8_t { kAny, kBackwardPass, kOptimizer };

// Any thread may call any member. It starts afresh with the session.
class MemoryLog {
 public:
  explicit MemoryLog(Session& session) : session_(session) {}

  // That of the process's session, whose file has it as the section "memory".
  static MemoryLog& instance();

  // Whether this thread's allocations count now. The members below check it too.
  bool is_wanted() const noexcept;

  void allocated(const Allocation& allocation) noexcept;

  // Call it before the memory is given back: another thread may get the address at once.
  // Gives the block's size, or 0 if its allocation did not count.
  int64_t freed(const void* address, DeviceId device = kHostDevice, FreedBy by = FreedBy::kAny) noexcept;

  // See MemoryUsage::note_use.
  void used(const void* address, DeviceId device, MemoryKind kind, ScopeId layer,
            int64_t earlier_bytes) noexcept;

  void place(const PlacedTensor& tensor) noexcept;

  // Its JSON, or nothing if nothing was reported.
  std::string section();

 private:
  struct Contents {
    std::map<DeviceId, MemoryUsage> devices;
    PlacedTensors placed;
    bool has_run_out = false;  // of memory for the log itself
  };

  template <class Change>
  void update(const Change& change) noexcept;

  int64_t since_start_ns() const { return session_.clock().now_ns() - session_.began_at_ns(); }

  Session& session_;
  std::mutex mutex_;
  SingleWriter<uint32_t> used_in_;  // the epoch of the contents
  Contents contents_;
};

}  // namespace opprof
