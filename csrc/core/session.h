#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/call/auto_rerun.h"
#include "core/call/stream_ends.h"
#include "core/embedder.h"
#include "core/file/snapshot.h"
#include "core/options.h"
#include "core/thread_state.h"
#include "device/device.h"
#include "platform/clock.h"

namespace opprof {

// All of the profiler's state. Any thread may call any member. An op seen before takes no lock.
class Session {
 public:
  // To bound memory, new records lose detail as their number grows: first the shape, then the stack, the
  // scope and the labels.
  static constexpr size_t kRecordsWithShapes = 65'536;
  static constexpr size_t kRecordsWithStacks = kRecordsWithShapes + 8'192;
  static constexpr size_t kRecordsWithScopes = kRecordsWithStacks + 8'192;
  static constexpr size_t kRecordsWithLabels = kRecordsWithScopes + 8'192;
  // Past the first limit, a library that has recorded this many names has its new ones summed as kOtherOps.
  // So has one that has defined kMostNamesEver in the life of the process.
  static constexpr size_t kManyNames = 16'384;
  static constexpr size_t kMostNamesEver = 262'144;
  static constexpr const char* kOtherOps = "(other ops)";
  static constexpr size_t kMostNotes = 1'000;

  Session(Clock& clock, Device& host);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // The process's one session. It is never destroyed: threads may outlive main.
  static Session& instance();
  static Session* instance_if_made() { return made_instance_.get(); }

  // Clears the records. Calls that are under way are dropped.
  void start();
  // Calls that are under way are dropped.
  void stop();
  void pause();
  void resume();

  bool is_recording() const { return state_.get() == State::kRecording; }
  bool is_stopped() const { return state_.get() == State::kStopped; }

  // The clock's reading at the start.
  int64_t began_at_ns() const { return began_at_ns_.get(); }

  // The number of starts so far. Ids of stacks and scopes are valid for one epoch; other ids always are.
  uint32_t epoch() const { return epoch_.get(); }

  Options& options() { return options_; }
  Clock& clock() const { return clock_; }
  Device& host() const { return host_; }

  // The device must outlive the session.
  DeviceId device_id(Device& device);

  // From now on, a relay is recorded only after the device calls inside it have finished.
  void expect_devices() { expects_devices_.set(true); }

  // From now on, `sync` waits for an op's stream and not for its whole device.
  void expect_collectives() { expects_collectives_.set(true); }

  // While a graph is being captured, on whichever stream, no call synchronises or is rerun.
  void set_capturing(bool is_capturing) { is_capturing_.set(is_capturing); }
  bool may_synchronize() const { return !is_capturing_.get(); }

  OpId intern_op(const OpName& op);
  DtypeId intern_dtype(const std::string& name);
  CounterId intern_counter(const std::string& name);
  // `labels` with one more. It gives 0 when there is no room.
  LabelsId extend_labels(LabelsId labels, const Label& label);

  // The embedder must outlive the session.
  void set_embedder(Embedder& embedder) { embedder_.set(&embedder); }
  Embedder* embedder() const { return embedder_.get(); }
  bool has_native_scopes() const { return has_native_scopes_.get(); }

  // Adds an optional section to every later file. `write` returns its JSON, or "" to leave it out.
  // It is called with no lock held, and may use the members below.
  using SectionWriter = std::function<std::string(Snapshot&)>;
  void add_section(const std::string& name, SectionWriter write);
  OpName op_name(OpId op);
  std::string device_name(DeviceId device);
  // These two are empty for an id from an earlier epoch.
  SavedStack saved_stack(StackId stack, uint32_t epoch);
  std::vector<std::string> scope_path(ScopeId scope, uint32_t epoch);
  // A thread's id in the file. The thread is listed there even if it ran no op.
  // An `os_id` of 0 stands for all the threads that have ended.
  int list_thread(Snapshot& snapshot, int64_t os_id);

  // For a sampler. `visit` gets each `const ThreadState&` with the session locked, so it must not call back.
  template <class Visit>
  void for_each_thread(const Visit& visit) {
    const std::scoped_lock lock(mutex_);
    for (const ThreadState* thread : threads_) visit(*thread);
  }

  bool was_started_by(const ThreadState& thread);
  bool has_records() const { return record_count_.get() > 0; }

  // The time since the start, less pauses.
  int64_t recorded_ns();

  // `inner` with the frame that called it. These give 0 when there is no room for more.
  // Another thread may restart the session, so get a call's ids after constructing its Call.
  StackId extend_stack(StackId inner, const Frame& caller);
  ScopeId extend_scope(ScopeId outer, const std::string& name);

  // A sentence for the report.
  void add_note(const std::string& note);

  // A device's first failure becomes a note, and is printed to standard error.
  void note_failure(const std::string& device, const std::string& cause) noexcept;

  // A call could not be recorded for want of memory.
  void note_lost_call() noexcept { lost_ |= kLostCalls; }

  // Waits for the devices to finish the calls so far.
  // Under `record_peek`, also measures the copy rate of each new size class.
  Snapshot snapshot();

  // For pthread_atfork. The child keeps the parent's state and options, but not its records.
  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child(ThreadState* forking_thread);

 private:
  friend class ProfilerTime;
  friend class Call;
  friend class QuickCall;
  friend class ThreadState;

  enum class State : uint8_t { kStopped, kRecording, kPaused };

  // What start() clears.
  struct Epoch {
    int64_t wall_before_pause_ns = 0;
    int64_t resumed_at_ns = 0;
    int64_t began_at_unix_ns = 0;
    int64_t starter_os_id = 0;
    int threads_joined = 0;
    PathInterner<Frame> stacks;
    PathInterner<std::string> scopes;
    std::map<std::string, std::set<OpId>> recorded_ops;  // by library
    RecordTable ended_records;
    ThreadSummary ended_threads;
    AutoRerun auto_rerun;
    std::map<uint64_t, int> expired_holds;  // in a row, by rerun key
    std::map<std::pair<DeviceId, int>, Peek> peeks;
    std::vector<std::string> notes;
    std::set<std::string> failed_devices;
    std::vector<std::shared_ptr<Track>> tracks;
    int64_t events_without_track = 0;
    std::shared_ptr<std::atomic<int64_t>> room_for_events;
  };

  void add_thread(ThreadState& thread);
  void end_thread(ThreadState& thread) noexcept;
  void join(ThreadState& thread);

  // Adds the record for a key that is new to `thread`. Past the limits above, the key loses detail first.
  Record* add_record(ThreadState& thread, Key key, Shape shape);

  std::shared_ptr<Track> add_track(const ThreadState& thread, DeviceId device, Stream stream);

  // These need the mutex held.
  OpId other_ops_of(const OpName& op) { return ops_.intern({kOtherOps, "other", op.library}); }
  OpId op_to_record(OpId op);
  void fold_records(const ThreadState& thread);
  void fold_tracks(const ThreadState& thread);
  void save_timeline(Snapshot& into) const;
  SavedStack resolve_stack(StackId stack) const;
  void begin_epoch();
  void enter(State state);
  int64_t wall_ns() const;
  ThreadSummary summarize(const ThreadState& thread) const;
  void save_records(const RecordTable& records, int thread, Snapshot& into) const;

  void settle_pending_calls();
  void add_peeks(uint32_t epoch, Snapshot& snapshot);

  static SingleWriter<Session*> made_instance_;

  Clock& clock_;
  Device& host_;
  const int64_t clock_cost_ns_;
  Options options_;
  SingleWriter<State> state_{State::kStopped};
  SingleWriter<bool> expects_devices_;
  SingleWriter<bool> expects_collectives_;
  SingleWriter<bool> is_capturing_;
  SingleWriter<bool> has_native_scopes_;
  SingleWriter<Embedder*> embedder_;
  SingleWriter<uint32_t> epoch_;
  SingleWriter<int64_t> began_at_ns_;
  SingleWriter<size_t> record_count_;
  std::atomic<unsigned> lost_{0};

  std::mutex mutex_;
  Epoch current_;
  StreamEnds stream_ends_;  // not in the epoch, which a forked child clears without its devices
  std::vector<ThreadState*> threads_;
  std::vector<Device*> devices_;
  Interner<OpName> ops_{UINT32_MAX};
  std::map<std::string, size_t> names_by_library_;
  Interner<std::string> dtypes_{UINT16_MAX};
  Interner<std::string> counters_{UINT16_MAX};
  PathInterner<Label> labels_;
  std::map<std::string, SectionWriter> sections_;
  OpId between_ops_ = 0;
  const CounterId page_faults_counter_ = counters_.intern("page_faults");
  const CounterId watched_calls_counter_ = counters_.intern("page_fault_calls");
};

[[gnu::always_inline]] inline void ThreadState::add_event(const Record& record, int64_t started_ns,
                                                          int64_t duration_ns) {
  if (!session_.options_.record_timeline.get()) return;
  Track& on_host = host_track_ != nullptr ? *host_track_ : track(kHostDevice, nullptr);
  on_host.add({&record, std::max<int64_t>(0, started_ns - session_.began_at_ns()), duration_ns});
}

}  // namespace opprof
