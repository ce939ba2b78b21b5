#pragma once

#include "core/session.h"

namespace opprof {

// While it lives, the thread's time is not the program's work: it is left out of ops and of their coverage.
class ProfilerTime {
 public:
  enum class Kind : uint8_t {
    kExtraWork,  // a probe or a report, which the wall time leaves out too
    kImport,     // of an array library, which the wall time keeps
  };

  explicit ProfilerTime(ThreadState& thread, Kind kind = Kind::kExtraWork);
  ProfilerTime(const ProfilerTime&) = delete;
  ProfilerTime& operator=(const ProfilerTime&) = delete;
  ~ProfilerTime();

 private:
  ThreadState& thread_;
  std::optional<Depth::Entered> extra_work_;
  uint32_t epoch_;
  int64_t began_ns_;
  int64_t occupied_before_ns_;
  int64_t extra_before_ns_;
  int64_t import_before_ns_;
};

// While one lives, the thread's allocations are the profiler's, and `record_memory` leaves them out.
class ProfilerAllocations {
 public:
  ProfilerAllocations() noexcept;
  static bool is_active() noexcept;

 private:
  Depth::Entered entered_;
};

}  // namespace opprof
