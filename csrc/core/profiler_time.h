#pragma once

#include "core/session.h"

namespace opprof {

// While it lives, the thread's time is the profiler's, as for a probe or a report, and not the program's.
class ProfilerTime {
 public:
  explicit ProfilerTime(ThreadState& thread);
  ProfilerTime(const ProfilerTime&) = delete;
  ProfilerTime& operator=(const ProfilerTime&) = delete;
  ~ProfilerTime();

 private:
  ThreadState& thread_;
  ThreadState::ExtraWork marked_{thread_};
  uint32_t epoch_;
  int64_t began_ns_;
  int64_t occupied_before_ns_;
  int64_t extra_before_ns_;
};

}  // namespace opprof
