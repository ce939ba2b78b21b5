// Calls whose device has yet to run them. Their times are read later, so that the program need not wait.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "core/call/finished_call.h"
#include "core/call/stamps.h"

namespace opprof {

class Session;

// A relay's total includes its children's times, so it is recorded after the last of them.
struct PendingRelay {
  std::shared_ptr<PendingRelay> outer;

  // Another thread may close it, and its own thread then still has it as the innermost.
  std::atomic<bool> is_open = true;
  std::atomic<bool> has_device_children = false;

  // The mutex of PendingCalls guards these.
  FinishedCall call;
  int64_t device_ns = 0;
  int64_t device_first_ns = 0;
  int awaited = 1;  // its own end, and each child
  uint64_t generation = 0;
};

// One thread's pending calls. Any thread may settle them. The mutex guards their records too, and is never
// held in a wait.
class PendingCalls {
 public:
  // With this many unfinished, the program has to wait. A driver's own queue is shorter.
  static constexpr size_t kMostCalls = 4096;

  explicit PendingCalls(Session& session) : session_(session) {}

  // `relay` may be null. With no stamps, the call's time is known already.
  void add(FinishedCall call, Stamps stamps, const std::shared_ptr<PendingRelay>& around);

  std::shared_ptr<PendingRelay> open_relay(const std::shared_ptr<PendingRelay>& outer);
  // `call` may have no record.
  void close_relay(PendingRelay& relay, FinishedCall call);

  // Waits for the calls that have been added so far, and records them. During a capture it only says
  // that it cannot.
  void settle();

  // Drops the calls, because their records are about to be freed.
  void discard();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Entry {
    FinishedCall call;
    Stamps stamps;
    std::shared_ptr<PendingRelay> relay;
    uint64_t serial;
  };

  // These need the mutex held.
  bool try_to_finish(Entry& entry);
  void finish_oldest();
  void finish_any();
  void wait_for(const Entry& entry, Lock& lock);
  void release_relay(PendingRelay* relay) const;

  Session& session_;
  std::mutex mutex_;
  std::deque<Entry> entries_;
  uint64_t last_serial_ = 0;
  uint64_t generation_ = 0;
};

}  // namespace opprof
