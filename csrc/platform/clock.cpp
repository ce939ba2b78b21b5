#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <limits>

#include "platform/system.h"

#ifdef __x86_64__
#include <x86intrin.h>
#endif

namespace opprof::system {
namespace {

class SteadyClock : public Clock {
 public:
  int64_t cost_ns() const noexcept override { return cost_ns_; }

  void measure_cost() {
    std::array<int64_t, 501> empty_intervals{};
    for (int64_t& interval : empty_intervals) {
      const int64_t start = now_ns();
      interval = now_ns() - start;
    }
    auto* const median = empty_intervals.begin() + (empty_intervals.size() / 2);
    std::nth_element(empty_intervals.begin(), median, empty_intervals.end());
    cost_ns_ = *median;
  }

 protected:
  int64_t read_ns() noexcept override { return steady_ns(); }

 private:
  int64_t cost_ns_ = 0;
};

#ifdef __x86_64__
// The cycle counter costs a third of clock_gettime.
class CycleClock final : public SteadyClock {
 public:
  // The kernel chooses the counter only where it is invariant and agrees between cores.
  static bool is_reliable() {
    std::string source;
    std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
    return source == "tsc";
  }

  CycleClock() {
    constexpr int64_t kCalibrationNs = 1'000'000;
    const Pair first = read_both();
    Pair last = first;
    while (last.ns - first.ns < kCalibrationNs) last = read_both();
    ns_per_tick_ = (static_cast<uint64_t>(last.ns - first.ns) << 32U) / (last.ticks - first.ticks);
  }

 private:
  struct Pair {
    uint64_t ticks;
    int64_t ns;
  };

  // The tightest of several tries, so that an interrupt cannot skew the rate.
  static Pair read_both() {
    Pair best{};
    uint64_t best_gap = std::numeric_limits<uint64_t>::max();
    for (int attempt = 0; attempt < 16; ++attempt) {
      const uint64_t before = __rdtsc();
      const int64_t ns = steady_ns();
      const uint64_t gap = __rdtsc() - before;
      if (gap < best_gap) {
        best_gap = gap;
        best = {before + (gap / 2), ns};
      }
    }
    return best;
  }
};
#endif

}  // namespace

int64_t steady_ns() {
  const auto since_origin = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(since_origin).count();
}

std::unique_ptr<Clock> make_clock() {
  auto clock = std::make_unique<SteadyClock>();
#ifdef __x86_64__
  if (CycleClock::is_reliable()) clock = std::make_unique<CycleClock>();
#endif
  clock->measure_cost();
  return clock;
}

}  // namespace opprof::system
