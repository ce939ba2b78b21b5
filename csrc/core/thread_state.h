#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/call/ownership.h"
#include "core/call/pending_calls.h"
#include "core/records/record_table.h"
#include "core/records/timeline.h"
#include "core/scope.h"

namespace opprof {

class Session;

// Running sums over a thread's finished calls. Their growth during a call is that call's children's share.
// There is no stack of open calls, so a coroutine that never resumes leaves nothing dangling.
struct Ledger {
  int64_t calls = 0;
  int64_t occupied_ns = 0;  // wall time, with extra runs and bookkeeping
  int64_t total_ns = 0;
  int64_t first_runs_ns = 0;

  void add(int64_t self_ns, int64_t program_ns) {
    calls += 1;
    total_ns += self_ns;
    first_runs_ns += program_ns;
  }
};

// How many of something a thread is inside. Only that thread changes it, and a sampler may read it.
class Depth {
 public:
  [[gnu::always_inline]] void operator++() { depth_.add(1); }
  [[gnu::always_inline]] void operator--() { depth_.add(-1); }
  [[gnu::always_inline]] operator int() const { return depth_.get(); }  // NOLINT(misc-explicit-constructor)

  // One level more while it lives.
  class Entered {
   public:
    explicit Entered(Depth& depth) : depth_(depth) { ++depth; }
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;
    ~Entered() { --depth_; }

   private:
    Depth& depth_;
  };

 private:
  SingleWriter<int> depth_;
};

// One thread's records. When it ends they fold into the session's.
class ThreadState {
 public:
  explicit ThreadState(Session& session);
  ThreadState(const ThreadState&) = delete;
  ThreadState& operator=(const ThreadState&) = delete;
  ~ThreadState();

  // The calling thread's state in the process's session.
  static ThreadState& current();

  Session& session() const { return session_; }

  // Identifies this thread's current table of records. An id is never reused, so a cache may be keyed on it.
  uint64_t table_id() const { return (uint64_t{epoch_} << 32U) | static_cast<uint32_t>(id_); }

  // A sampler may call these from Session::for_each_thread.
  int id() const { return id_; }
  int64_t os_id() const { return os_id_; }
  uint32_t epoch() const { return epoch_; }
  bool is_in_op() const { return open_calls_ > undecided_calls_; }
  // In a `Call`, but before or after the program's own call.
  bool is_bookkeeping() const { return is_bookkeeping_.get(); }
  bool is_in_quick_hook() const { return quick_hooks_ > 0; }
  // Extra runs, probes and reports, whose time goes to extra_ns() when they end. They may be inside an op.
  bool is_in_extra_work() const { return extra_work_ > 0; }
  int64_t extra_ns() const { return extra_ns_.get(); }
  // The host's time in the ops that have finished.
  int64_t ops_ns() const { return ops_ns_.get(); }

  // Marks a hook that uses no `Call`, for the sampler.
  struct InQuickHook : Depth::Entered {
    explicit InQuickHook(ThreadState& thread) : Entered(thread.quick_hooks_) {}
  };

  // Marks an open `Call` that may turn out to be no op. The sampler looks past it.
  struct UndecidedCall : Depth::Entered {
    explicit UndecidedCall(ThreadState& thread) : Entered(thread.undecided_calls_) {}
  };

  // Pauses the session, and leaves the pause out of the ops that this thread is inside. Other threads keep
  // working, so their ops keep their full time.
  void pause();
  void resume();

  // A running sum of the time that finished calls and pauses have taken from the calls around them.
  int64_t occupied_ns() {
    absorb_pause();
    return ledger_.occupied_ns;
  }

  Owners& owners() { return owners_; }
  int open_calls() const { return open_calls_; }

  // Keeps an adapter's per-thread data alive. It is released on the thread, when the thread ends.
  void keep_until_end(std::shared_ptr<void> kept) { kept_.push_back(std::move(kept)); }

  // The scopes that native code has opened on this thread. `around` is the embedder's, and may be null.
  void open_scope(const Scope* around, std::string name);
  void close_scope();
  const Scope* scope() const { return scopes_.empty() ? nullptr : scopes_.back().get(); }

 private:
  friend class ProfilerTime;
  friend class Call;
  friend class QuickCall;
  friend class Session;

  // Takes this thread's pause so far out of its open calls' times.
  void absorb_pause();

  // Does nothing without `record_timeline`. It is defined in session.h.
  void add_event(const Record& record, int64_t started_ns, int64_t duration_ns);
  Track& track(DeviceId device, Stream stream);

  Session& session_;
  Ledger ledger_;
  Owners owners_;
  Depth open_calls_;
  Depth undecided_calls_;
  Depth extra_work_;
  Depth quick_hooks_;
  SingleWriter<bool> is_bookkeeping_;
  std::optional<int64_t> paused_at_ns_;
  SingleWriter<int64_t> extra_ns_;
  SingleWriter<int64_t> import_ns_;
  SingleWriter<int64_t> ops_ns_;
  std::shared_ptr<PendingCalls> pending_;
  std::shared_ptr<PendingRelay> relay_;  // the innermost that is open
  std::vector<std::shared_ptr<const Scope>> scopes_;
  std::map<std::pair<DeviceId, Stream>, std::shared_ptr<Track>> tracks_;
  Track* host_track_ = nullptr;
  std::vector<std::shared_ptr<void>> kept_;

  // Only this thread changes these, and only under the session's mutex.
  uint32_t epoch_ = 0;
  RecordTable records_;
  int id_ = 0;
  int64_t os_id_ = 0;
  int64_t joined_at_ns_ = 0;
};

}  // namespace opprof
