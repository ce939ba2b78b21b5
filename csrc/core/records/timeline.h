// One event for each call, in bounded memory.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "core/records/record_table.h"
#include "device/device.h"

namespace opprof {

struct Event {
  const Record* record;
  int64_t start_ns;  // from the session's start
  int64_t duration_ns;
};

// The events of one thread on the host, or on one stream. One thread at a time adds, and any may read.
class Track {
 public:
  static constexpr int64_t kMostEvents = int64_t{1} << 20U;  // in all of a session's tracks

  struct Owner {
    int thread;
    int64_t os_id;
    DeviceId device;
    Stream stream;
  };

  // `room` counts the events that the session's tracks may still take.
  Track(const Owner& owner, std::shared_ptr<std::atomic<int64_t>> room)
      : owner_(owner), room_(std::move(room)) {}

  [[gnu::always_inline]] void add(const Event& event) {
    if (next_ == end_ && !grow()) return;
    *next_++ = event;
    size_.add(1);
  }

  // A device tells only how long a call took. It began once it was launched and the stream was free.
  void add_queued(Event event) {
    event.start_ns = std::max(event.start_ns, free_at_ns_);
    free_at_ns_ = event.start_ns + event.duration_ns;
    add(event);
  }

  const Owner& owner() const { return owner_; }
  int64_t dropped() const { return dropped_.get(); }

  // Only for a track that has ended may `visit` change an event.
  template <class Visit>
  void for_each(const Visit& visit) {
    const std::scoped_lock lock(mutex_);
    size_t left = size_.get();
    for (const Block& block : blocks_) {
      for (size_t at = 0; at < block.size && left > 0; ++at, --left) visit(block.events[at]);
    }
  }

 private:
  struct Block {
    std::unique_ptr<Event[]> events;  // NOLINT(modernize-avoid-c-arrays): a vector would zero them all
    size_t size;
  };

  bool grow() noexcept;

  Event* next_ = nullptr;
  Event* end_ = nullptr;
  SingleWriter<size_t> size_;
  SingleWriter<int64_t> dropped_;
  int64_t free_at_ns_ = 0;
  Owner owner_;
  std::shared_ptr<std::atomic<int64_t>> room_;
  std::mutex mutex_;  // guards the list of blocks
  std::vector<Block> blocks_;
};

}  // namespace opprof
