#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "core/session.h"

namespace opprof {
namespace {

// A section may have listed the thread already.
void add_summary(Snapshot& snapshot, ThreadSummary summary) {
  if (summary.id == kEndedThreadsId) summary.name = "ended threads";
  const auto listed = std::find_if(snapshot.threads.begin(), snapshot.threads.end(),
                                   [&](const ThreadSummary& thread) { return thread.id == summary.id; });
  (listed != snapshot.threads.end() ? *listed : snapshot.threads.emplace_back()) = std::move(summary);
}

// Those that ran ops lead, so that an idle thread of some library is never taken for the program's own.
void sort_threads(std::vector<ThreadSummary>& threads, int64_t starter_os_id) {
  const auto rank = [&](const ThreadSummary& thread) {
    return std::tuple(!thread.has_records, thread.id == kEndedThreadsId, thread.os_id != starter_os_id,
                      thread.id);
  };
  std::sort(threads.begin(), threads.end(),
            [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
}

}  // namespace

SavedStack Session::resolve_stack(StackId stack) const {
  SavedStack saved;
  for (const uint32_t frame : current_.stacks.step_ids(stack)) {
    if (current_.stacks.steps()[frame].is_library_frame) {
      saved.library_frame = frame - 1;
    } else {
      saved.frames.push_back(frame - 1);
    }
  }
  return saved;
}

SavedStack Session::saved_stack(StackId stack, uint32_t epoch) {
  const std::scoped_lock lock(mutex_);
  return resolve_stack(epoch == this->epoch() && current_.stacks.has(stack) ? stack : 0);
}

std::vector<std::string> Session::scope_path(ScopeId scope, uint32_t epoch) {
  const std::scoped_lock lock(mutex_);
  return current_.scopes.steps_of(epoch == this->epoch() && current_.scopes.has(scope) ? scope : 0);
}

int Session::list_thread(Snapshot& snapshot, int64_t os_id) {
  for (const ThreadSummary& listed : snapshot.threads) {
    if (listed.os_id == os_id) return listed.id;
  }
  const std::scoped_lock lock(mutex_);
  const auto joined = std::find_if(threads_.begin(), threads_.end(), [&](const ThreadState* thread) {
    return thread->os_id_ == os_id && thread->epoch_ == epoch();
  });
  ThreadSummary summary{kEndedThreadsId, os_id, 1};
  if (joined != threads_.end()) {
    summary = summarize(**joined);
  } else if (os_id != 0) {
    summary.id = ++current_.threads_joined;
  }
  summary.has_records = false;
  add_summary(snapshot, summary);
  return summary.id;
}

ThreadSummary Session::summarize(const ThreadState& thread) const {
  const int64_t import_ns = thread.import_ns_.get();
  return {thread.id_, thread.os_id_, 1, wall_ns() - thread.joined_at_ns_, thread.extra_ns() + import_ns,
          import_ns};
}

void Session::save_records(const RecordTable& records, int thread, Snapshot& into) const {
  records.for_each([&](const Key& key, const std::unique_ptr<Record>& record) {
    const Statistics statistics = record->read();
    std::map<std::string, int64_t> counters;
    record->for_each_counter([&](CounterId id, int64_t sum) {
      if (id <= counters_.size()) counters[counters_[id]] = sum;
    });
    // A thread that assists in another's op has its share in counters alone.
    if (statistics.totals.calls.get() == 0 && !key.has(Key::kAssists)) return;
    SavedRecord& saved = into.records.emplace_back();
    saved.original = record.get();
    saved.counters = std::move(counters);
    for (const auto& [name, value] : labels_.steps_of(key.labels)) saved.labels[name] = value;
    saved.key = key;
    saved.thread = thread;
    saved.op = ops_[key.op];
    saved.device = devices_.at(key.device)->name();
    key.dtypes.for_each([&](DtypeId dtype) { saved.dtypes.push_back(dtypes_[dtype]); });
    saved.stack = resolve_stack(key.stack);
    saved.scope = current_.scopes.steps_of(key.scope);
    if (key.shape_hash != 0) {
      const Shape shape = record->shape();
      saved.shape.emplace(shape.dims, shape.dims + shape.rank);
      saved.shape_kind = Shape::name_of(shape.kind);
    }
    saved.totals = statistics.totals;
    saved.moments = statistics.spread.moments;
    saved.buckets = statistics.spread.histogram.used_buckets();
  });
}

void Session::save_timeline(Snapshot& into) const {
  if (current_.tracks.empty()) return;
  std::unordered_map<const Record*, uint32_t> positions;
  for (const SavedRecord& record : into.records) positions.emplace(record.original, positions.size());
  into.dropped_events = current_.events_without_track;
  for (const auto& track : current_.tracks) {
    SavedTrack saved{track->owner(), devices_.at(track->owner().device)->name(), {}, {}, {}};
    track->for_each([&](const Event& event) {
      // The first call of its record may have come since the records were copied.
      const auto position = positions.find(event.record);
      if (position == positions.end()) return;
      saved.records.push_back(position->second);
      saved.start_ns.push_back(event.start_ns);
      saved.duration_ns.push_back(event.duration_ns);
    });
    into.dropped_events += track->dropped();
    if (!saved.records.empty()) into.tracks.push_back(std::move(saved));
  }
}

void Session::settle_pending_calls() {
  std::vector<std::shared_ptr<PendingCalls>> all;
  {
    const std::scoped_lock lock(mutex_);
    for (const ThreadState* thread : threads_) {
      if (thread->epoch_ == epoch()) all.push_back(thread->pending_);
    }
  }
  for (const auto& pending : all) pending->settle();
}

Snapshot Session::snapshot() {
  const bool may_wait = may_synchronize();
  if (may_wait) settle_pending_calls();
  Snapshot snapshot;
  // Before the frames are copied, because a section may point into them.
  const auto sections = [&] {
    const std::scoped_lock lock(mutex_);
    return sections_;
  }();
  const uint32_t sections_taken_in = epoch();
  for (const auto& [name, write] : sections) {
    if (std::string json = write(snapshot); !json.empty()) snapshot.sections[name] = std::move(json);
  }
  uint32_t taken_in = 0;
  {
    const std::scoped_lock lock(mutex_);
    taken_in = epoch();
    if (taken_in != sections_taken_in) snapshot = {};
    snapshot.options = options_;
    snapshot.clock_cost_ns = clock_cost_ns_;
    snapshot.lost = lost_;
    snapshot.notes = current_.notes;
    if (!may_wait)
      snapshot.notes.emplace_back("A graph was being captured, so the latest device calls are missing.");
    const Interner<Frame>& frames = current_.stacks.steps();
    for (uint32_t id = 1; id <= frames.size(); ++id) snapshot.frames.push_back(frames[id]);
    snapshot.records.reserve(record_count_.get());
    for (const ThreadState* thread : threads_) {
      if (thread->epoch_ != taken_in || thread->records_.size() == 0) continue;
      save_records(thread->records_, thread->id_, snapshot);
      add_summary(snapshot, summarize(*thread));
    }
    if (current_.ended_threads.count > 0) {
      save_records(current_.ended_records, kEndedThreadsId, snapshot);
      add_summary(snapshot, current_.ended_threads);
    }
    sort_threads(snapshot.threads, current_.starter_os_id);
    snapshot.wall_ns = wall_ns();
    snapshot.starter_os_id = current_.starter_os_id;
    snapshot.began_at_unix_ns = current_.began_at_unix_ns;
    std::sort(snapshot.records.begin(), snapshot.records.end(), [](const auto& left, const auto& right) {
      return left.totals.first_at_ns.get() < right.totals.first_at_ns.get();
    });
    save_timeline(snapshot);
  }
  for (const auto& step : std::exchange(snapshot.last_steps, {})) step(snapshot);
  if (snapshot.options.record_peek.get()) add_peeks(taken_in, snapshot);
  return snapshot;
}

// Probing here, not between ops, leaves the caches as the program had them.
void Session::add_peeks(uint32_t epoch, Snapshot& snapshot) {
  struct Traffic {
    int64_t bytes = 0;
    int64_t calls = 0;
  };
  std::map<std::pair<DeviceId, int>, Traffic> classes;
  for (const SavedRecord& record : snapshot.records) {
    if (record.key.size_bits == 0 || record.totals.calls.get() == 0) continue;
    Traffic& traffic = classes[{record.key.device, record.key.size_bits - 1}];
    traffic.bytes += record.totals.bytes_in.get() + record.totals.bytes_out.get();
    traffic.calls += record.totals.calls.get();
  }

  std::unique_lock lock(mutex_);
  for (const auto& [size_class, traffic] : classes) {
    Device& device = *devices_[size_class.first];
    std::optional<Peek> peek;
    if (const auto known = current_.peeks.find(size_class); known != current_.peeks.end()) {
      peek = known->second;
    } else if (&device == &host_ || may_synchronize()) {
      lock.unlock();
      try {
        peek = measure_peek(device, traffic.bytes / traffic.calls);
      } catch (const DeviceError& error) {
        snapshot.notes.push_back(device.name() + ": " + error.what() + ". Peek is unknown.");
        return;
      }
      lock.lock();
      if (peek && this->epoch() == epoch) current_.peeks.emplace(size_class, *peek);
    }
    if (peek) snapshot.peeks.push_back({device.name(), size_class.second, *peek});
  }
}

}  // namespace opprof
