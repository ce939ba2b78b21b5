#include "core/records/timeline.h"

#include <algorithm>

namespace opprof {

bool Track::grow() noexcept {
  // Small at first, so that many short threads do not use up the room.
  const auto wanted = static_cast<int64_t>(std::clamp<size_t>(size_.get(), 16, 8192));
  const int64_t granted =
      room_->load(std::memory_order_relaxed) > 0 ? std::min(room_->fetch_sub(wanted), wanted) : 0;
  if (granted > 0) {
    try {
      const auto size = static_cast<size_t>(granted);
      Block block{decltype(Block::events)(new Event[size]), size};
      const std::scoped_lock lock(mutex_);
      next_ = blocks_.emplace_back(std::move(block)).events.get();
      end_ = next_ + size;
      return true;
    } catch (const std::exception&) {
      room_->store(0);
    }
  }
  dropped_.add(1);
  return false;
}

}  // namespace opprof
