#include "platform/counters.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace opprof::system {
namespace {

constexpr uint64_t read_misses_of(uint64_t cache) {
  return cache | (uint64_t{PERF_COUNT_HW_CACHE_OP_READ} << 8U) |
         (uint64_t{PERF_COUNT_HW_CACHE_RESULT_MISS} << 16U);
}

int open_event(const CounterEvent& event, int leader) {
  perf_event_attr settings{};
  settings.size = sizeof settings;
  settings.type = event.type;
  settings.config = event.config;
  settings.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  // Counting in the kernel takes privileges.
  settings.exclude_kernel = 1;
  settings.exclude_hv = 1;
  return static_cast<int>(syscall(SYS_perf_event_open, &settings, 0, -1, leader, PERF_FLAG_FD_CLOEXEC));
}

std::string cause_of(int error) {
  if (error == EACCES || error == EPERM) {
    return "the kernel denies them; set kernel.perf_event_paranoid to 2 or less, and in a container allow "
           "perf_event_open";
  }
  if (error == ENOENT || error == ENODEV || error == EOPNOTSUPP || error == ENOSYS || error == EINVAL) {
    return "the kernel offers none, as in most virtual machines";
  }
  return "perf_event_open failed: " + std::generic_category().message(error);
}

}  // namespace

std::vector<CounterEvent> miss_events() {
  return {{"hardware_l1_misses", PERF_TYPE_HW_CACHE, read_misses_of(PERF_COUNT_HW_CACHE_L1D)},
          {"hardware_cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
          {"hardware_tlb_misses", PERF_TYPE_HW_CACHE, read_misses_of(PERF_COUNT_HW_CACHE_DTLB)}};
}

Counters::Counters(const std::vector<CounterEvent>& wanted) {
  int error = ENOENT;
  for (size_t at = 0; at < wanted.size() && events_.size() < kMostEvents; ++at) {
    const int descriptor = open_event(wanted[at], descriptors_.empty() ? -1 : descriptors_[0]);
    if (descriptor < 0) {
      error = errno;
      continue;
    }
    descriptors_.push_back(descriptor);
    ioctl(descriptor, PERF_EVENT_IOC_ID, &ids_.emplace_back());
    events_.push_back(wanted[at]);
  }
  if (events_.empty()) failure_ = cause_of(error);
}

Counters::~Counters() {
  for (size_t at = 0; at < descriptors_.size(); ++at) {
    if (owns(at)) close(descriptors_[at]);
  }
}

bool Counters::owns(size_t position) const noexcept {
  uint64_t id = 0;
  return ioctl(descriptors_[position], PERF_EVENT_IOC_ID, &id) == 0 && id == ids_[position];
}

std::optional<Counters::Reading> Counters::read() const noexcept {
  struct {
    uint64_t events;
    uint64_t enabled_ns;
    uint64_t running_ns;
    std::array<uint64_t, kMostEvents> counts;
  } group{};
  if (descriptors_.empty() || !owns(0)) return std::nullopt;
  if (::read(descriptors_[0], &group, sizeof group) <= 0 || group.events != events_.size())
    return std::nullopt;
  return Reading{group.enabled_ns - group.running_ns, group.counts};
}

}  // namespace opprof::system
