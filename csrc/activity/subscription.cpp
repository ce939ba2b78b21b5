#include "activity/subscription.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace opprof::activity {
namespace {

// CUPTI's thread hands over the buffers that are full and complete this often.
constexpr uint32_t kFlushPeriodMs = 20;

bool are_kernels_traced(const cupti::Library& library) {
  std::array<uint32_t, 128> kinds{};
  auto size = static_cast<uint32_t>(kinds.size());
  uint32_t count = 0;
  if (library.enabled_kinds == nullptr || library.enabled_kinds(nullptr, nullptr, nullptr, &count) != 0 ||
      count == 0 || count > size || library.enabled_kinds(nullptr, kinds.data(), &size, &count) != 0) {
    return false;
  }
  return std::find(kinds.begin(), kinds.end(), cupti::kKernel) != kinds.end();
}

// The two clocks at one moment: of several readings, the one least disturbed.
std::pair<uint64_t, int64_t> read_both(const cupti::Library& library, Clock& clock) {
  std::pair<uint64_t, int64_t> best;
  int64_t least_ns = INT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    uint64_t timestamp = 0;
    const int64_t before_ns = clock.now_ns();
    library.require(library.timestamp, &timestamp);
    const int64_t took_ns = clock.now_ns() - before_ns;
    if (took_ns < least_ns) best = {timestamp, before_ns + (took_ns / 2)};
    least_ns = std::min(least_ns, took_ns);
  }
  return best;
}

}  // namespace

Subscription::Subscription(const cupti::Library& library, cupti::ApiCallback on_api_call)
    : library_(library) {
  // A profiler may use the records without subscribing, as PyTorch's does.
  if (are_kernels_traced(library)) throw HeldByAnother();
  const cupti::Result result = library.subscribe.call(&subscriber_, on_api_call, nullptr);
  if (result == cupti::kHasSubscriber) throw HeldByAnother();
  library.check(result, library.subscribe.name);
}

// It does not call cuptiFinalize, after which PyTorch reports crashes in programs that use graphs.
Subscription::~Subscription() {
  for (const uint32_t kind : enabled_kinds_) library_.disable.call(kind);
  if (!enabled_kinds_.empty()) library_.set_flush_period.call(0);
  library_.unsubscribe.call(subscriber_);
}

void Subscription::enable(const LaunchCalls& calls, cupti::BufferRequest on_request,
                          cupti::BufferReturn on_return) {
  library_.require(library_.register_buffers, on_request, on_return);
  // Or our first records would go into a buffer that is left from an earlier profiler or session.
  library_.flush.call(cupti::kForcedFlush);
  calls.enable(library_, subscriber_);
  for (const uint32_t kind : {cupti::kKernel, cupti::kCopy, cupti::kMemset}) {
    library_.require(library_.enable, kind);
    enabled_kinds_.push_back(kind);
  }
  // We can do without either.
  if (library_.enable.call(cupti::kPeerCopy) == cupti::kSuccess) enabled_kinds_.push_back(cupti::kPeerCopy);
  library_.set_flush_period.call(kFlushPeriodMs);
}

Timescale measure_timescale(const cupti::Library& library, Clock& clock, int64_t began_at_ns) {
  const auto [origin, origin_ns] = read_both(library, clock);
  Timescale scale{origin, origin_ns - began_at_ns};
  const std::chrono::nanoseconds from_unix_time =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(origin);
  if (std::chrono::abs(from_unix_time) < std::chrono::minutes(1)) return scale;

  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  const auto [later, later_ns] = read_both(library, clock);
  if (later <= origin) throw DeviceError("CUPTI's clock does not advance");
  const double ns_per_tick = static_cast<double>(later_ns - origin_ns) / static_cast<double>(later - origin);
  if (std::abs(ns_per_tick - 1) > 0.001) scale.ns_per_tick = ns_per_tick;
  return scale;
}

}  // namespace opprof::activity
