#pragma once

#include <array>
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
    gap.shared_->first_span = {earlier.last(), later.shared_->at(0)};
    gap.shared_->count = 2;
    gap.shared_->lenders = {earlier.shared_, later.shared_};
    return gap;
  }

  void add() {
    Shared& all = *shared_;
    const bool begins = all.count % 2 == 0;
    // Make room first, so that a failed allocation cannot leak a stamp.
    if (begins && all.count > 0) all.later_spans.resize(all.count);
    all.at(all.count) = begins ? device().begin_span(stream()) : device().end_span(stream(), last());
    ++all.count;
  }

  Device& device() const { return shared_->device; }
  Stream stream() const { return shared_->stream; }
  bool is_empty() const { return !shared_ || shared_->count == 0; }
  Stamp last() const { return shared_->at(shared_->count - 1); }
  bool has_begun() const { return device().has_reached(shared_->at(0)); }
  bool has_ended() const { return is_empty() || device().has_reached(last()); }

  // The run must have ended.
  int64_t elapsed_ns() const {
    int64_t ns = 0;
    for (size_t at = 0; shared_ && at + 1 < shared_->count; at += 2)
      ns += device().elapsed_ns(shared_->at(at), shared_->at(at + 1));
    return ns;
  }

 private:
  struct Shared {
    Shared(Device& on_device, Stream on_stream) : device(on_device), stream(on_stream) {}
    Shared(const Shared&) = delete;
    Shared& operator=(const Shared&) = delete;
    ~Shared() {
      if (lenders.first) return;
      for (size_t position = 0; position < count; ++position) device.discard(at(position));
    }

    Stamp& at(size_t position) { return position < 2 ? first_span[position] : later_spans[position - 2]; }

    Device& device;
    Stream stream;
    size_t count = 0;
    std::array<Stamp, 2> first_span{};  // nearly every run has no other, and so allocates nothing more
    std::vector<Stamp> later_spans;
    std::pair<std::shared_ptr<Shared>, std::shared_ptr<Shared>> lenders;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace opprof
