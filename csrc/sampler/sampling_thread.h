// The thread that ticks a sampler. It sends no signal, receives none, and never takes the interpreter's lock.
#pragma once

#include <condition_variable>
#include <thread>

#include "sampler/sampler.h"

namespace opprof::sampler {

// It runs while it lives, at the session's `sample_rate`.
class SamplingThread {
 public:
  // Throws std::system_error if the system gives no thread.
  SamplingThread(Sampler& sampler, Session& session);
  SamplingThread(const SamplingThread&) = delete;
  SamplingThread& operator=(const SamplingThread&) = delete;
  ~SamplingThread();

 private:
  void run();

  Sampler& sampler_;
  Session& session_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_ending_ = false;
  int64_t os_id_ = 0;
  std::thread thread_;
};

Scheduler& system_scheduler();

}  // namespace opprof::sampler
