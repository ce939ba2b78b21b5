#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/auto_rerun.h"
#include "core/options.h"
#include "core/snapshot.h"
#include "core/thread_state.h"
#include "device/clock.h"
#include "device/device.h"

namespace opprof {

// All of the profiler's state. Any thread may call any member. An op seen before takes no lock.
class Session {
 public:
  // Past the first of these a new record loses its shape, past the next its stack, then its scope.
  static constexpr size_t kRecordsWithShapes = 65'536;
  static constexpr size_t kRecordsWithStacks = kRecordsWithShapes + 8'192;
  static constexpr size_t kRecordsWithScopes = kRecordsWithStacks + 8'192;

  Session(Clock& clock, Device& host);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // The process's one session. It is never destroyed: threads may outlive main.
  static Session& instance();

  // Clears the records. Calls that are under way are dropped.
  void start();
  // Calls that are under way are dropped.
  void stop();
  void pause();
  void resume();

  bool is_recording() const { return state_.get() == State::kRecording; }

  // Counts starts. Ids of stacks and scopes hold for one epoch; the others hold for good.
  uint32_t epoch() const { return epoch_.get(); }

  Options& options() { return options_; }
  Clock& clock() const { return clock_; }
  Device& host() const { return host_; }

  // The device must outlive the session.
  DeviceId device_id(Device& device);

  // From here on, relays wait for the calls that a device runs below them.
  void expect_devices() { expects_devices_.set(true); }

  // While a graph is being captured, on whichever stream, no call synchronises or is rerun.
  void set_capturing(bool is_capturing) { is_capturing_.set(is_capturing); }
  bool may_synchronize() const { return !is_capturing_.get(); }

  OpId intern_op(const OpName& op);
  DtypeId intern_dtype(const std::string& name);

  // `inner` with the frame that called it. These give 0 when there is no room for more.
  // Where another thread may start the session at any moment, ask for a call's ids after making its Call.
  StackId extend_stack(StackId inner, const Frame& caller);
  ScopeId extend_scope(ScopeId outer, const std::string& name);

  // A sentence for the report.
  void add_note(const std::string& note);

  // The first for each device becomes a note, and goes to standard error.
  void note_failure(const std::string& device, const std::string& cause) noexcept;

  // A call could not be recorded for want of memory.
  void note_lost_call() noexcept { lost_ |= kLostCalls; }

  // Waits for the devices to finish the calls so far.
  // Also runs the peak probe, if asked for, on the size classes that it has not met.
  Snapshot snapshot();

  // For pthread_atfork. The child goes on as the parent was, with no records.
  void before_fork();
  void after_fork_in_parent();
  void after_fork_in_child(ThreadState* forking_thread);

 private:
  friend class Aside;
  friend class Call;
  friend class ThreadState;

  enum class State : uint8_t { kStopped, kRecording, kPaused };

  // What start() clears.
  struct Epoch {
    int64_t wall_before_pause_ns = 0;
    int64_t resumed_at_ns = 0;
    int64_t starter_os_id = 0;
    int threads_joined = 0;
    PathInterner<Frame> stacks;
    PathInterner<std::string> scopes;
    RecordTable ended_records;
    ThreadSummary ended_threads;
    AutoRerun auto_rerun;
    std::map<std::pair<DeviceId, int>, Peek> peeks;
    std::vector<std::string> notes;
    std::set<std::string> failed_devices;
  };

  void add_thread(ThreadState& thread);
  void end_thread(ThreadState& thread) noexcept;
  void join(ThreadState& thread);

  // The record for a key that `thread` has not seen, or for as much of it as there is room for.
  Record* add_record(ThreadState& thread, Key key, Shape shape);

  // These need the mutex held.
  void begin_epoch();
  void enter(State state);
  int64_t wall_ns() const;
  ThreadSummary summarize(const ThreadState& thread) const;
  void save_records(const RecordTable& records, int thread, Snapshot& into) const;

  void settle_pending_calls();
  void add_peeks(uint32_t epoch, Snapshot& snapshot);

  Clock& clock_;
  Device& host_;
  const int64_t clock_cost_ns_;
  Options options_;
  Cell<State> state_{State::kStopped};
  Cell<bool> expects_devices_;
  Cell<bool> is_capturing_;
  Cell<uint32_t> epoch_;
  Cell<int64_t> began_at_ns_;
  Cell<size_t> record_count_;
  std::atomic<unsigned> lost_{0};

  std::mutex mutex_;
  Epoch current_;
  std::vector<ThreadState*> threads_;
  std::vector<Device*> devices_;
  Interner<OpName> ops_{UINT32_MAX};
  Interner<std::string> dtypes_{UINT16_MAX};
};

}  // namespace opprof
