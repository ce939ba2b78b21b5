// Where the last timed op on each stream ended, so that the device's work between ops can be timed too.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/call/stamps.h"

namespace opprof {

// All threads share it, because a backward pass runs on another thread and on the same stream.
class StreamEnds {
 public:
  struct End {
    Stamps stamps;
    int64_t queued_at_ns;  // by the host's clock
    uint32_t epoch;
    const void* thread;
  };

  std::optional<End> take(const Device& device, Stream stream, const void* thread) {
    const auto found = std::find_if(ends_.begin(), ends_.end(), [&](const End& end) {
      return &end.stamps.device() == &device && end.stamps.stream() == stream &&
             (end.thread == thread || !device.is_per_thread(stream));
    });
    if (found == ends_.end()) return std::nullopt;
    End end = std::move(*found);
    ends_.erase(found);
    return end;
  }

  void put(End end) {
    take(end.stamps.device(), end.stamps.stream(), end.thread);
    // A program may make a stream for each step.
    if (ends_.size() == kMostStreams) ends_.erase(ends_.begin());
    ends_.push_back(std::move(end));
  }

 private:
  static constexpr size_t kMostStreams = 64;

  std::vector<End> ends_;  // the oldest first
};

}  // namespace opprof
