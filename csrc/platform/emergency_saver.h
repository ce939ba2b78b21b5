#pragma once

#include <semaphore.h>

#include <atomic>
#include <cstdint>

namespace opprof::system {

// A sleeping thread that saves the profile when the process is about to die. A signal handler cannot do that
// itself, as the code that it interrupted may hold a lock. Give it static storage.
class EmergencySaver {
 public:
  // `save` runs at most once. Throws std::system_error.
  void start(void (*save)());

  // The members below are safe in a signal handler. A forked child has no saver until it starts its own.
  bool is_started() const;
  void wake() { sem_post(&woken_); }
  void wait_until_saved(int most_ms) const;

 private:
  sem_t woken_{};
  std::atomic<int64_t> process_{0};
  std::atomic<bool> has_saved_{false};
};

}  // namespace opprof::system
