#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "device/device.h"

namespace opprof {

// The stamps around one run on a stream: a start and an end, and two more for each pause. Copies share them.
// Members that reach the device may throw DeviceError.
class Stamps {
 public:
  Stamps() = default;
  Stamps(Device& device, Stream stream) : shared_(std::make_shared<Shared>(device, stream)) {}

  // The span from the end of one run to the start of a later one. It takes no stamps of its own.
  static Stamps between(const Stamps& earlier, const Stamps& later) {
    Stamps gap(later.device(), later.stream());
    gap.shared_->stamps = {earlier.last(), later.shared_->stamps.front()};
    gap.shared_->lenders = {earlier.shared_, later.shared_};
    return gap;
  }

  void add() {
    std::vector<Stamp>& stamps = shared_->stamps;
    const bool begins = stamps.size() % 2 == 0;
    // Reserve first, so that a failed allocation cannot leak a stamp.
    if (begins) stamps.reserve(stamps.size() + 2);
    stamps.push_back(begins ? device().begin_span(stream()) : device().end_span(stream(), last()));
  }

  Device& device() const { return shared_->device; }
  Stream stream() const { return shared_->stream; }
  bool is_empty() const { return !shared_ || shared_->stamps.empty(); }
  Stamp last() const { return shared_->stamps.back(); }
  bool has_begun() const { return device().has_reached(shared_->stamps.front()); }
  bool has_ended() const { return is_empty() || device().has_reached(last()); }

  // The run must have ended.
  int64_t elapsed_ns() const {
    int64_t ns = 0;
    for (size_t at = 0; shared_ && at + 1 < shared_->stamps.size(); at += 2)
      ns += device().elapsed_ns(shared_->stamps[at], shared_->stamps[at + 1]);
    return ns;
  }

 private:
  struct Shared {
    Shared(Device& on_device, Stream on_stream) : device(on_device), stream(on_stream) {}
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared() {
      if (lenders.first) return;
      for (const Stamp stamp : stamps) device.discard(stamp);
    }

    Device& device;
    Stream stream;
    std::vector<Stamp> stamps;
    std::pair<std::shared_ptr<Shared>, std::shared_ptr<Shared>> lenders;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace opprof
