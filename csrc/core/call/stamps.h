#pragma once

#include <utility>
#include <vector>

#include "device/device.h"

namespace opprof {

// The stamps around one run on a stream: a start and an end, and two more for each pause.
// Members that reach the device may throw DeviceError.
class Stamps {
 public:
  Stamps() = default;
  Stamps(Device& device, Stream stream) : device_(&device), stream_(stream) {}
  Stamps(Stamps&& other) noexcept { *this = std::move(other); }
  Stamps& operator=(Stamps&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(stream_, other.stream_);
    stamps_.swap(other.stamps_);
    return *this;
  }
  ~Stamps() {
    for (const Stamp stamp : stamps_) device_->discard(stamp);
  }

  void add() {
    // Reserve first, so that a failed allocation cannot leak a stamp.
    if (stamps_.size() % 2 == 0) stamps_.reserve(stamps_.size() + 2);
    stamps_.push_back(device_->stamp(stream_));
  }

  Device& device() const { return *device_; }
  Stream stream() const { return stream_; }
  bool is_empty() const { return stamps_.empty(); }
  Stamp last() const { return stamps_.back(); }
  bool has_ended() const { return is_empty() || device_->has_reached(last()); }

  // The run must have ended.
  int64_t elapsed_ns() const {
    int64_t ns = 0;
    for (size_t at = 0; at + 1 < stamps_.size(); at += 2)
      ns += device_->elapsed_ns(stamps_[at], stamps_[at + 1]);
    return ns;
  }

 private:
  Device* device_ = nullptr;
  Stream stream_ = nullptr;
  std::vector<Stamp> stamps_;
};

}  // namespace opprof
