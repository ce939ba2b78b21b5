#include "core/call/pending_calls.h"

#include <algorithm>
#include <vector>

#include "core/session.h"

namespace opprof {
namespace {

// A closed relay has released its outer one, and must not do so again.
std::shared_ptr<PendingRelay> innermost_open(std::shared_ptr<PendingRelay> relay) {
  while (relay && !relay->is_open) relay = relay->outer;
  return relay;
}

bool share_a_stream(const Stamps& left, const Stamps& right) {
  return !left.is_empty() && &left.device() == &right.device() && left.stream() == right.stream();
}

}  // namespace

void PendingCalls::add(FinishedCall call, Stamps stamps, const std::shared_ptr<PendingRelay>& around) {
  // Polling the device at every call would mostly find nothing finished.
  constexpr uint64_t kCallsBetweenPolls = 32;
  Lock lock(mutex_);
  const std::shared_ptr<PendingRelay> relay = innermost_open(around);
  entries_.push_back({std::move(call), std::move(stamps), relay, ++last_serial_});
  if (relay) ++relay->awaited;
  for (PendingRelay* above = relay.get(); above != nullptr; above = above->outer.get())
    above->has_device_children.store(true, std::memory_order_relaxed);
  // Even querying an older event can invalidate a graph capture, so the queue grows until the capture ends.
  if (!session_.may_synchronize()) return;
  if (last_serial_ % kCallsBetweenPolls == 0) finish_oldest();
  if (entries_.size() < kMostCalls) return;
  finish_any();
  // Free enough entries that this wait is rare, but few enough that the device stays busy.
  constexpr size_t kRoom = kMostCalls / 8;
  while (entries_.size() > kMostCalls - kRoom) {
    wait_for(entries_[kRoom], lock);
    finish_any();
  }
}

std::shared_ptr<PendingRelay> PendingCalls::open_relay(const std::shared_ptr<PendingRelay>& outer) {
  auto relay = std::make_shared<PendingRelay>();
  const Lock lock(mutex_);
  relay->generation = generation_;
  relay->outer = innermost_open(outer);
  if (relay->outer) ++relay->outer->awaited;
  return relay;
}

void PendingCalls::close_relay(PendingRelay& relay, FinishedCall call) {
  const Lock lock(mutex_);
  relay.is_open = false;
  relay.call = std::move(call);
  release_relay(&relay);
}

void PendingCalls::settle() {
  Lock lock(mutex_);
  if (!entries_.empty() && !session_.may_synchronize()) {
    session_.note_failure("GPU", "a thread ended while a graph was being captured");
    return;
  }
  const uint64_t last_wanted = last_serial_;
  for (finish_oldest(); !entries_.empty() && entries_.front().serial <= last_wanted; finish_oldest()) {
    // One wait for the last of a stream's calls spares a wait for each.
    const Stamps& oldest = entries_.front().stamps;
    const auto last = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
      return entry.serial <= last_wanted && share_a_stream(entry.stamps, oldest);
    });
    wait_for(*last, lock);
  }
}

void PendingCalls::discard() {
  const Lock lock(mutex_);
  entries_.clear();
  ++generation_;
}

// False if the device has not got that far.
bool PendingCalls::try_to_finish(Entry& entry) {
  try {
    if (!entry.stamps.has_ended()) return false;
    const bool counts = entry.stamps.is_empty() || entry.call.set_device_time(entry.stamps.elapsed_ns());
    const Times times = counts ? entry.call.add_to_record() : Times{};
    for (PendingRelay* relay = entry.relay.get(); relay != nullptr; relay = relay->outer.get()) {
      relay->device_ns += times.self_ns;
      relay->device_first_ns += times.program_ns;
    }
  } catch (const DeviceError& error) {
    session_.note_failure(entry.stamps.device().name(), error.what());
  }
  release_relay(entry.relay.get());
  return true;
}

void PendingCalls::finish_oldest() {
  while (!entries_.empty() && try_to_finish(entries_.front())) entries_.pop_front();
}

// One slow stream must not hold up the calls on the others.
void PendingCalls::finish_any() {
  std::vector<std::pair<const Device*, Stream>> busy;
  // Up front: a failure halfway would leave finished calls in the queue.
  busy.reserve(entries_.size());
  const auto finishes = [&](Entry& entry) {
    if (entry.stamps.is_empty()) return try_to_finish(entry);
    const std::pair<const Device*, Stream> queue{&entry.stamps.device(), entry.stamps.stream()};
    if (std::find(busy.begin(), busy.end(), queue) != busy.end()) return false;
    if (try_to_finish(entry)) return true;
    busy.push_back(queue);
    return false;
  };
  for (Entry& entry : entries_) {
    if (finishes(entry)) entry.call.record = nullptr;
  }
  const auto is_done = [](const Entry& entry) { return entry.call.record == nullptr; };
  entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_done), entries_.end());
}

void PendingCalls::wait_for(const Entry& entry, Lock& lock) {
  Device& device = entry.stamps.device();
  const Stamp stamp = entry.stamps.last();
  const uint64_t last_awaited = entry.serial;
  const Stamps oldest = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& other) {
                          return share_a_stream(other.stamps, entry.stamps);
                        })->stamps;
  lock.unlock();
  try {
    device.wait_for(stamp);
    // A driver's records of kernels come in any order, and a call that launched nothing needs none.
    if (!oldest.has_ended()) device.wait_for(oldest.last());
    lock.lock();
  } catch (const DeviceError& error) {
    session_.note_failure(device.name(), error.what());
    lock.lock();
    // The failed device may never reach these stamps, so drop their calls.
    for (auto lost = entries_.begin(); lost != entries_.end() && lost->serial <= last_awaited;) {
      const bool is_lost = !lost->stamps.is_empty() && &lost->stamps.device() == &device;
      if (is_lost && !try_to_finish(*lost)) release_relay(lost->relay.get());
      lost = is_lost ? entries_.erase(lost) : std::next(lost);
    }
  }
}

void PendingCalls::release_relay(PendingRelay* relay) const {
  for (; relay != nullptr && --relay->awaited == 0; relay = relay->outer.get()) {
    if (relay->call.record == nullptr || relay->generation != generation_) continue;
    relay->call.children_ns += relay->device_ns;
    relay->call.children_first_ns += relay->device_first_ns;
    relay->call.add_to_record();
  }
}

}  // namespace opprof
