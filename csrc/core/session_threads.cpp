// How threads join the session, add records and tracks to it, and end.
#include <algorithm>
#include <unordered_map>

#include "core/session.h"
#include "platform/system.h"

namespace opprof {

using Lock = std::scoped_lock<std::mutex>;

void Session::add_thread(ThreadState& thread) {
  const Lock lock(mutex_);
  thread.os_id_ = system::thread_id();
  threads_.push_back(&thread);
}

void Session::join(ThreadState& thread) {
  thread.pending_->discard();
  thread.relay_ = nullptr;
  thread.tracks_.clear();
  thread.host_track_ = nullptr;
  const Lock lock(mutex_);
  thread.records_ = {};
  thread.epoch_ = epoch();
  thread.extra_ns_.set(0);
  thread.import_ns_.set(0);
  thread.ops_ns_.set(0);
  thread.id_ = ++current_.threads_joined;
  // When another thread began is not known, so its time counts from its first op.
  thread.joined_at_ns_ = thread.os_id_ == current_.starter_os_id ? 0 : wall_ns();
}

void Session::end_thread(ThreadState& thread) noexcept {
  if (thread.epoch_ == epoch()) thread.pending_->settle();
  thread.pending_->discard();
  const Lock lock(mutex_);
  threads_.erase(std::remove(threads_.begin(), threads_.end(), &thread), threads_.end());
  if (thread.epoch_ != epoch() || thread.records_.size() == 0) return;

  const ThreadSummary summary = summarize(thread);
  current_.ended_threads.count += 1;
  current_.ended_threads.wall_ns += summary.wall_ns;
  current_.ended_threads.extra_ns += summary.extra_ns;
  current_.ended_threads.import_ns += summary.import_ns;
  const size_t others = record_count_.get() - current_.ended_records.size() - thread.records_.size();
  try {
    fold_records(thread);
    fold_tracks(thread);
  } catch (const std::bad_alloc&) {
    lost_ |= kLostCalls;
    for (const auto& [queue, track] : thread.tracks_)
      track->for_each([](Event& event) { event.record = nullptr; });
  }
  record_count_.set(others + current_.ended_records.size());
}

void Session::fold_records(const ThreadState& thread) {
  RecordTable& ended = current_.ended_records;
  thread.records_.for_each([&](const Key& key, const std::unique_ptr<Record>& record) {
    const auto* folded = ended.find(key);
    if (folded == nullptr) folded = &ended.insert(key, std::make_unique<Record>(record->shape()));
    (*folded)->merge(*record);
  });
}

void Session::fold_tracks(const ThreadState& thread) {
  if (thread.tracks_.empty()) return;
  std::unordered_map<const Record*, const Record*> folded;
  thread.records_.for_each([&](const Key& key, const std::unique_ptr<Record>& record) {
    folded[record.get()] = current_.ended_records.find(key)->get();
  });
  for (const auto& [queue, track] : thread.tracks_) {
    bool is_empty = true;
    track->for_each([&](Event& event) {
      event.record = folded[event.record];
      is_empty = false;
    });
    if (!is_empty) continue;
    // Once the timeline is full, the empty tracks of later threads must not make memory grow.
    current_.events_without_track += track->dropped();
    auto& tracks = current_.tracks;
    tracks.erase(std::remove(tracks.begin(), tracks.end(), track), tracks.end());
  }
}

OpId Session::op_to_record(OpId op) {
  std::set<OpId>& recorded = current_.recorded_ops[ops_[op].library];
  if (record_count_.get() >= kRecordsWithShapes && recorded.size() >= kManyNames && recorded.count(op) == 0)
    op = other_ops_of(ops_[op]);
  recorded.insert(op);
  if (ops_[op].name == kOtherOps) lost_ |= kLostNames;
  return op;
}

Record* Session::add_record(ThreadState& thread, Key key, Shape shape) {
  const size_t count = record_count_.get();
  const auto give_up = [&](auto& detail, size_t limit, Lost what) {
    if (count < limit || detail == 0) return false;
    detail = 0;
    if ((lost_.load(std::memory_order_relaxed) & what) == 0) lost_ |= what;
    return thread.records_.find(key) != nullptr;
  };
  if (give_up(key.shape_hash, kRecordsWithShapes, kLostShape) ||
      give_up(key.stack, kRecordsWithStacks, kLostStack) ||
      give_up(key.scope, kRecordsWithScopes, kLostScope) ||
      give_up(key.labels, kRecordsWithLabels, kLostLabels)) {
    return thread.records_.find(key)->get();
  }

  const Lock lock(mutex_);
  if (thread.epoch_ != epoch()) return nullptr;
  // An id from before the start would make every later snapshot fail.
  if (!current_.stacks.has(key.stack) || !current_.scopes.has(key.scope)) return nullptr;
  // So would one that a user of the C API made up.
  bool are_known = key.op - 1 < ops_.size() && labels_.has(key.labels);
  key.dtypes.for_each([&](DtypeId dtype) { are_known = are_known && dtype - 1U < dtypes_.size(); });
  if (!are_known) return nullptr;
  key.op = op_to_record(key.op);
  if (const auto* folded = thread.records_.find(key)) return folded->get();
  auto record = std::make_unique<Record>(key.shape_hash != 0 ? shape : Shape{});
  Record* added = thread.records_.insert(key, std::move(record)).get();
  record_count_.add(1);
  return added;
}

std::shared_ptr<Track> Session::add_track(const ThreadState& thread, DeviceId device, Stream stream) {
  const Lock lock(mutex_);
  auto track = std::make_shared<Track>(Track::Owner{thread.id_, thread.os_id_, device, stream},
                                       current_.room_for_events);
  if (thread.epoch_ == epoch()) current_.tracks.push_back(track);
  return track;
}

bool Session::was_started_by(const ThreadState& thread) {
  const std::scoped_lock lock(mutex_);
  return thread.os_id() == current_.starter_os_id;
}

}  // namespace opprof
