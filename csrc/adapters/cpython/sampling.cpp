#include "adapters/cpython/sampling.h"

#include <system_error>

#include "adapters/cpython/sampled_threads.h"
#include "platform/sampling.h"
#include "platform/system.h"
#include "sampler/sampling_thread.h"

namespace opprof::python {
namespace {

struct Sampling {
  SampledThreads threads;
  sampler::Sampler sampler{Session::instance(), ScopeTimes::instance(), threads, sampler::system_scheduler()};
  std::unique_ptr<sampler::SamplingThread> thread;
  RunningFrame forking_frame{};
};

// Made on first use, and never destroyed: the session's snapshots use it.
Sampling* sampling = nullptr;

void prepare_sampling() {
  if (sampling != nullptr) return;
  sampling = new Sampling;
  // These also run for a fork that C code makes, which Python's hooks do not see.
  system::on_fork([] { sampling->sampler.mutex().lock(); }, [] { sampling->sampler.mutex().unlock(); },
                  [] {
                    // NOLINTNEXTLINE(bugprone-unused-return-value): no such thread exists in the child
                    sampling->thread.release();
                    sampling->sampler.mutex().unlock();
                  });
}

std::optional<std::string> start_sampling() {
  if (sampling == nullptr || !sampling->thread) {
    if (auto cause = why_not_sampling()) return cause;
  }
  prepare_sampling();
  sampling->sampler.begin();
  try {
    if (!sampling->thread)
      sampling->thread = std::make_unique<sampler::SamplingThread>(sampling->sampler, Session::instance());
  } catch (const std::system_error& error) {
    sampling->sampler.end();
    return "no thread could be started: " + error.code().message();
  }
  return std::nullopt;
}

// Some versions count the threads after the last of the parent's hooks, which may be Python code.
bool is_inside_fork() {
  const RunningFrame& forking = sampling->forking_frame;
  RunningFrame frame = innermost_frame();
  while (frame.handle != nullptr) {
    frame = caller_of(frame);
    if (frame.handle != nullptr && frame.handle == forking.handle && frame.offset == forking.offset)
      return true;
  }
  return false;
}

int restart_once_fork_has_returned(void* /*unused*/) {
  if (is_inside_fork() && Py_AddPendingCall(restart_once_fork_has_returned, nullptr) == 0) return 0;
  try {
    make_sampler_follow_session();
  } catch (const std::bad_alloc&) {
    Session::instance().note_lost_call();
  }
  return 0;
}

}  // namespace

std::optional<std::string> why_not_sampling() {
  if (const char* const reason = unsupported_interpreter()) return reason;
  return system::why_memory_is_unreadable();
}

void make_sampler_follow_session() {
  Session& session = Session::instance();
  if (!session.is_stopped() && session.options().sample_rate.get() > 0) {
    if (const auto cause = start_sampling()) {
      session.add_note("This system does not allow sampling (" + *cause +
                       "), so the time outside ops has no lines or kinds. Ops are recorded as usual.");
    }
  } else if (sampling != nullptr) {
    sampling->thread.reset();
    sampling->sampler.end();
  }
}

void stop_sampler_before_fork() {
  if (sampling == nullptr) return;
  sampling->thread.reset();
  sampling->forking_frame = innermost_frame();
}

void restart_sampler_in_parent() {
  if (sampling == nullptr || Session::instance().is_stopped()) return;
  // Only the main thread runs pending calls. With another Python thread, os.fork warns in any case.
  const bool must_wait = PY_VERSION_HEX >= 0x030C0000 && !other_threads_exist();
  if (!must_wait || Py_AddPendingCall(restart_once_fork_has_returned, nullptr) != 0)
    make_sampler_follow_session();
}

}  // namespace opprof::python
