// The kernel's performance counters.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace opprof::system {

struct CounterEvent {
  const char* name;
  uint32_t type;  // these two as perf_event_open takes them
  uint64_t config;
};

// Misses of the first data cache, the last cache and the data TLB.
std::vector<CounterEvent> miss_events();

// Counts events in the calling thread, outside the kernel. Those that the machine lacks are left out.
class Counters {
 public:
  static constexpr size_t kMostEvents = 4;

  struct Reading {
    uint64_t idle_ns;  // so far, for which the kernel had lent the counters to something else
    std::array<uint64_t, kMostEvents> counts;
  };

  explicit Counters(const std::vector<CounterEvent>& wanted);
  Counters(const Counters&) = delete;
  Counters& operator=(const Counters&) = delete;
  ~Counters();

  // Those that are counted, in the order of a reading.
  const std::vector<CounterEvent>& events() const { return events_; }

  // Why there are none, as part of a sentence.
  const std::string& failure() const { return failure_; }

  std::optional<Reading> read() const noexcept;

 private:
  // Whether the program has left the descriptor alone. A daemon closes them all, and their numbers come back.
  bool owns(size_t position) const noexcept;

  std::vector<CounterEvent> events_;
  std::vector<int> descriptors_;
  std::vector<uint64_t> ids_;
  std::string failure_;
};

}  // namespace opprof::system
