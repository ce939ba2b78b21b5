// How often each scope was entered and for how long, whether or not an op ran in it.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "core/session.h"

namespace opprof {

// It writes the file's section "scopes". Any thread may call any member.
class ScopeTimes {
  struct Visit;

 public:
  // Times one visit to a scope while it lives. Timers may end in any order, and on any thread.
  class Timer {
   public:
    // `task` tells coroutines that share a thread apart. With null, the whole thread is in the scope.
    Timer(ScopeTimes& times, const ThreadState& thread, std::shared_ptr<const Scope> scope,
          const void* task = nullptr);
    // For a scope that has only an id, and so ends with the epoch.
    Timer(ScopeTimes& times, const ThreadState& thread, ScopeId scope);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { times_.close(visit_); }

   private:
    ScopeTimes& times_;
    std::list<Visit>::iterator visit_;
  };

  // It must outlive the session's last snapshot.
  explicit ScopeTimes(Session& session);
  // That of the process's session.
  static ScopeTimes& instance();

  // The running task and the one that entered it.
  using Tasks = std::array<const void*, 2>;
  // The scope that a thread opened last, of those that hold for `tasks`.
  ScopeId innermost(int64_t os_id, const Tasks& tasks);

 private:
  static constexpr int64_t kOpenedWhileStopped = INT64_MAX;

  struct Visit {
    std::shared_ptr<const Scope> scope;
    ScopeId id = 0;  // used if `scope` is null
    const void* task = nullptr;
    int64_t os_id = 0;
    std::thread::id thread{};
    uint32_t epoch = 0;
    int64_t began_ns = 0;  // on the session's clock, less the thread's extra work
    bool was_recording = false;
  };

  struct Total {
    int64_t calls = 0;
    int64_t wall_ns = 0;
  };
  // By thread and scope. Thread 0 is all that have ended.
  using Totals = std::map<std::pair<int64_t, ScopeId>, Total>;

  std::list<Visit>::iterator open(const ThreadState& thread, Visit visit);
  void close(std::list<Visit>::iterator visit) noexcept;
  std::string write(Snapshot& snapshot);
  void after_fork_in_child();

  // These need the mutex held. It is taken before the session's.
  ScopeId id_of(const Visit& visit);
  void add(const Visit& visit, Totals& totals);
  void fold_ended_threads(Totals& totals);
  void follow_epoch();

  Session& session_;
  std::mutex mutex_;
  std::list<Visit> open_;
  Totals totals_;
  size_t next_fold_at_ = 0;
  uint32_t epoch_ = 0;
};

}  // namespace opprof
