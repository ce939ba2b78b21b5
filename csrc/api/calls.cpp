// Opening, timing and ending calls through the C API.
#include "api/quick_calls.h"

namespace opprof::api {
namespace {

void set_queue(opprof_call& open, const Queue& queue) {
  try {
    if (queue.device->is_capturing(queue.stream)) {
      open.no_rerun_reason = NoRerunReason::kCapture;
      open.is_captured = true;
      return;
    }
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the first stamp fails too, and says so
  }
  open.call->time_on(queue,
                     (open.how & OPPROF_ONLY_WAITS) != 0 ? Call::Timing::kWaiting : Call::Timing::kAlways);
}

[[gnu::noinline]] void note_inner_work(Call* owner, unsigned how, opprof_device gpu, Stream stream) {
  if (owner == nullptr || (how & OPPROF_ONLY_WAITS) != 0 || !is_gpu(gpu)) return;
  const Queue queue = queue_of(gpu, stream).value();
  try {
    if (!queue.device->is_capturing(stream)) owner->note_device_work(queue);
  } catch (const DeviceError& error) {
    Session::instance().note_failure(queue.device->name(), error.what());
  }
}

[[gnu::noinline]] void prepare_unusual_call(opprof_call& open, opprof_device gpu, Stream stream) {
  if ((open.how & OPPROF_MAY_RELAY) != 0) open.call->await_children();
  if ((open.how & OPPROF_COUNTS_FAULTS) != 0) open.call->watch_page_faults();
  if (is_gpu(gpu)) set_queue(open, queue_of(gpu, stream).value());
}

[[gnu::always_inline]] inline void close(opprof_call& open) {
  if (open.thread->owner == &open) open.thread->owner = nullptr;
  open.ownership.reset();
  open.call.reset();
  open.profiler_time.reset();
  open.thread->give_back(open);
}

[[gnu::noinline]] void close_abandoned(opprof_call& open) {
  open.has_ended_elsewhere.set(false);
  if (open.is_quick && !open.has_stopped) open.quick.stop(open.thread->state());
  close(open);
}

[[gnu::noinline]] opprof_call* open_call(Session& session, unsigned how, opprof_device gpu, Stream stream) {
  ApiThread& thread = ApiThread::current();
  if (thread.owner != nullptr && thread.owner->has_ended_elsewhere.get()) close_abandoned(*thread.owner);
  Owners& owners = thread.state().owners();
  const Embedder::Surroundings around = python_surroundings(session);
  const bool is_profiler_time = (how & OPPROF_ASIDE) != 0;
  if (!is_profiler_time && (around.is_owned || owners.hides_everything())) {
    if (gpu != 0)
      note_inner_work(thread.owner != nullptr && thread.owner->call ? &*thread.owner->call : around.owner,
                      how, gpu, stream);
    return nullptr;
  }

  opprof_call& open = thread.take_call();
  try {
    open.how = how;
    open.is_quick = false;
    open.wait_began_ns = 0;
    open.no_rerun_reason = NoRerunReason::kUnsafe;
    open.has_started = open.has_stopped = open.is_captured = false;
    if (is_profiler_time) {
      open.profiler_time.emplace(thread.state());
    } else {
      open.call.emplace(thread.state());
      const Scope* const scope = Scope::later_of(around.scope, thread.state().scope());
      open.scope = scope != nullptr ? scope->id(session) : 0;
      if ((how & ~unsigned{OPPROF_ASSISTS}) != 0 || gpu != 0) prepare_unusual_call(open, gpu, stream);
    }
  } catch (const std::exception&) {
    close(open);
    throw;
  }
  if ((how & OPPROF_MAY_RELAY) == 0) {
    open.ownership.emplace(owners, Owners::kAnyCaller, true);
    if (thread.owner == nullptr) thread.owner = &open;
  }
  return &open;
}

[[gnu::always_inline]] inline void start(opprof_call& open) {
  if (open.call && !std::exchange(open.has_started, true)) open.call->start();
}

[[gnu::always_inline]] inline void stop(opprof_call& open) {
  if (open.is_quick) {
    if (!std::exchange(open.has_stopped, true)) open.is_current = open.quick.stop(open.thread->state());
  } else if (open.has_started && !std::exchange(open.has_stopped, true)) {
    open.call->stop();
  }
}

// Its thread may be gone, or in the middle of another call.
[[gnu::noinline]] void drop_foreign(opprof_call* open) {
  if (open->ownership) {
    // Only that thread may give up the ownership, which it does at its next call.
    open->has_ended_elsewhere.set(true);
    return;
  }
  open->call->abandon();
  delete open;
}

}  // namespace
}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

opprof_call* opprof_open_call(unsigned how, opprof_device gpu, void* stream) {
  Session* const session = session_if_recording();
  return session == nullptr ? nullptr : guarded([&] { return open_call(*session, how, gpu, stream); });
}

opprof_call* opprof_begin(unsigned how) {
  Session* const session = session_if_recording();
  if (session == nullptr) return nullptr;
  opprof_call* open = how == 0 ? guarded([&] { return begin_quickly(*session); }) : nullptr;
  if (open != nullptr) return open;
  open = opprof_open_call(how, 0, nullptr);
  opprof_start_call(open);
  return open;
}

void opprof_start_call(opprof_call* call) {
  if (call != nullptr) guarded([&] { start(*call); });
}

void opprof_stop_call(opprof_call* call) {
  if (call != nullptr && ApiThread::is_own(*call)) guarded([&] { stop(*call); });
}

void opprof_sync(opprof_call* call) {
  if (call != nullptr) call->wait_began_ns = opprof_now_ns();
}

int opprof_has_children(const opprof_call* call) {
  return call != nullptr && ApiThread::is_own(*call) && call->call && call->call->has_children() ? 1 : 0;
}

void opprof_end(opprof_call* call, const opprof_work* work) {
  if (call == nullptr) return;
  if (!ApiThread::is_own(*call)) {
    drop_foreign(call);
    return;
  }
  guarded([&] {
    stop(*call);
    if (call->is_quick) {
      end_quickly(*call, work);
    } else if (work != nullptr && call->has_started) {
      record(*call, *work);
    }
  });
  call->details = nullptr;
  close(*call);
}

void opprof_add_time(const opprof_work* work, opprof_device device, int64_t start_ns, int64_t elapsed_ns) {
  const std::optional<Queue> queue =
      session_if_recording() != nullptr ? queue_of(device, nullptr) : std::nullopt;
  opprof_call* const call = queue && elapsed_ns >= 0 ? opprof_open_call(0, 0, nullptr) : nullptr;
  if (call == nullptr) return;
  guarded([&] {
    call->call->set_measured_time(*queue, start_ns >= 0 ? start_ns : opprof_now_ns() - elapsed_ns,
                                  elapsed_ns);
    call->has_started = call->has_stopped = true;
  });
  opprof_end(call, work);
}

void opprof_add_counts(const opprof_work* work) {
  opprof_call* const call = work != nullptr ? opprof_open_call(OPPROF_ASSISTS, 0, nullptr) : nullptr;
  if (call == nullptr) return;
  guarded([&] { record(*call, *work); });
  close(*call);
}
