#include "probes/gpu_probe.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "probes/pages.h"
#include "probes/team.h"

namespace opprof::probes {
namespace {

// Memory, a stream or an event, which is given back on any way out.
using Owned = std::shared_ptr<void>;

template <class Make, class... Arguments>
Owned acquire(const gpu::Driver& driver, const Make& make, const gpu::Entry<gpu::Status(void*)>& give_back,
              Arguments... arguments) {
  void* made = nullptr;
  driver.require(make, &made, arguments...);
  return {made, [&driver, give_back](void* handle) { driver.attempt(give_back, handle); }};
}

void on_own_thread(const gpu::Driver& driver, const std::function<void()>& work) {
  Team::run({0}, [&](Team& /*team*/, size_t /*member*/) {
    // Without this, an allocation here would invalidate a graph that the program is capturing.
    int mode = gpu::kRelaxedCapture;
    driver.attempt(driver.exchange_capture_mode, &mode);
    work();
  });
}

class Copier {
 public:
  Copier(const gpu::Driver& driver, const Route& route, size_t bytes)
      : driver_(driver),
        calls_(driver),
        route_(route),
        bytes_(bytes),
        copier_(route.destination == kHostOrdinal ? route.source : route.destination) {
    if (route.source != kHostOrdinal && route.source != copier_) {
      calls_.enable_peer(route.source, copier_);
      calls_.enable_peer(copier_, route.source);
    }
    calls_.select(copier_);
    stream_ = acquire(driver_, driver_.create_stream, calls_.destroy_stream, gpu::kNonBlockingStream);
    start_ = acquire(driver_, driver_.create_event, calls_.destroy_event, gpu::kTimingEvent);
    end_ = acquire(driver_, driver_.create_event, calls_.destroy_event, gpu::kTimingEvent);
    from_ = is_managed() ? managed_memory() : memory_on(route.source);
    to_ = memory_on(route.destination);
  }
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  // After a failure a copy may still be using the memory.
  ~Copier() { driver_.attempt(driver_.synchronize_stream, stream_.get()); }

  bool is_managed() const {
    return route_.memory == Memory::kManaged || route_.memory == Memory::kPrefetched;
  }

  Sample time(int64_t copies) {
    if (is_managed()) {
      prefetch_to(route_.source);
      driver_.require(driver_.synchronize_stream, stream_.get());
    }
    const bool by_host = is_managed() && route_.destination == kHostOrdinal;
    const int64_t time_ns = std::max<int64_t>(1, by_host ? host_ns() : device_ns(copies));
    return {static_cast<double>(bytes_) * static_cast<double>(copies), time_ns, time_ns};
  }

 private:
  Owned memory_on(int ordinal) {
    if (ordinal != kHostOrdinal) {
      calls_.select(ordinal);
      Owned memory = acquire(driver_, driver_.allocate, driver_.release, bytes_);
      calls_.select(copier_);
      return memory;
    }
    if (route_.memory == Memory::kPinned) {
      return written(
          acquire(driver_, calls_.allocate_pinned, calls_.release_pinned, bytes_, kPortablePinned));
    }
    const auto pages = std::make_shared<Pages>(bytes_);
    system::prefer_huge_pages(pages->data(), bytes_);
    return written({pages, pages->data()});
  }

  Owned managed_memory() {
    Owned memory = acquire(driver_, calls_.allocate_managed, driver_.release, bytes_, kAttachGlobal);
    // A device that cannot share pages with the host refuses this, where a write by the host could crash.
    driver_.require(calls_.prefetch, memory.get(), size_t{1}, copier_, stream_.get());
    driver_.require(driver_.synchronize_stream, stream_.get());
    return written(std::move(memory));
  }

  // Pages that were never written do not exist, and take no time to move.
  Owned written(Owned memory) const {
    std::memset(memory.get(), 1, bytes_);
    return memory;
  }

  void prefetch_to(int ordinal) {
    driver_.require(calls_.prefetch, from_.get(), bytes_, ordinal, stream_.get());
  }

  int64_t device_ns(int64_t copies) {
    driver_.require(driver_.record_event, start_.get(), stream_.get());
    if (route_.memory == Memory::kPrefetched) prefetch_to(route_.destination);
    for (; copies > 0; --copies) calls_.copy(to_.get(), from_.get(), bytes_, stream_.get());
    driver_.require(driver_.record_event, end_.get(), stream_.get());
    driver_.require(driver_.synchronize_event, end_.get());
    float ms = 0;
    driver_.require(driver_.elapsed_ms, &ms, start_.get(), end_.get());
    return std::llround(static_cast<double>(ms) * 1e6);
  }

  // The processor reads managed memory itself, and faults in whatever was not prefetched.
  int64_t host_ns() {
    const int64_t start_ns = system::steady_ns();
    if (route_.memory == Memory::kPrefetched) {
      prefetch_to(kHostOrdinal);
      driver_.require(driver_.synchronize_stream, stream_.get());
    }
    std::memcpy(to_.get(), from_.get(), bytes_);
    return system::steady_ns() - start_ns;
  }

  const gpu::Driver& driver_;
  TransferCalls calls_;
  Route route_;
  size_t bytes_;
  int copier_;  // the device whose stream does the copying
  Owned stream_, start_, end_, from_, to_;
};

}  // namespace

Measurement transfer(const gpu::Driver& driver, const Route& route, size_t bytes, const Effort& effort) {
  const auto is_place = [&](int ordinal) { return ordinal >= kHostOrdinal && ordinal < driver.devices; };
  if (!is_place(route.source) || !is_place(route.destination) ||
      std::max(route.source, route.destination) == kHostOrdinal) {
    throw DeviceError(driver.library + " has no such device");
  }
  Measurement result{"copies", {}, {}};
  on_own_thread(driver, [&] {
    Copier copier(driver, route, bytes);
    const int64_t start_ns = system::steady_ns();
    copier.time(1);
    // Events resolve about a microsecond, so short copies are timed in a row. Managed pages move only once.
    constexpr int64_t kMostCopies = 256;
    const int64_t copies =
        copier.is_managed() ? 1
                            : std::clamp<int64_t>(effort.sample_ns / copier.time(1).wall_ns, 1, kMostCopies);
    do {
      result.samples.push_back(copier.time(copies));
    } while (static_cast<int>(result.samples.size()) < effort.repetitions &&
             system::steady_ns() - start_ns < effort.budget_ns);
  });
  return result;
}

size_t free_device_bytes(const gpu::Driver& driver, int ordinal) {
  size_t free_bytes = 0;
  on_own_thread(driver, [&] {
    size_t total_bytes = 0;
    TransferCalls(driver).select(ordinal);
    driver.require(driver.memory_room, &free_bytes, &total_bytes);
  });
  return free_bytes;
}

}  // namespace opprof::probes
