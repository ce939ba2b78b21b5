// Holding CUPTI, which serves one profiler at a time.
#pragma once

#include "activity/cupti.h"
#include "activity/launch_calls.h"
#include "activity/work.h"
#include "platform/clock.h"

namespace opprof::activity {

class HeldByAnother : public DeviceError {
 public:
  HeldByAnother() : DeviceError("another profiler holds CUPTI") {}
};

class Subscription {
 public:
  // Nothing is called back yet. Throws DeviceError.
  Subscription(const cupti::Library& library, cupti::ApiCallback on_api_call);
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  // Turns on the callbacks and the records. Throws DeviceError.
  void enable(const LaunchCalls& calls, cupti::BufferRequest on_request, cupti::BufferReturn on_return);

  // For when another profiler has come in without subscribing, and needs the records to stay on.
  void leave_records_on() { enabled_kinds_.clear(); }

 private:
  const cupti::Library& library_;
  cupti::Subscriber subscriber_ = nullptr;
  std::vector<uint32_t> enabled_kinds_;
};

// CUPTI counts nanoseconds, unless a profiler has given it another clock. PyTorch's gives it the
// processor's counter, once and for good, so we must neither assume a unit nor put a clock of ours in.
Timescale measure_timescale(const cupti::Library& library, Clock& clock, int64_t began_at_ns);

}  // namespace opprof::activity
