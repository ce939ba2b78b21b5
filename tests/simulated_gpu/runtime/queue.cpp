// When queued work runs. A launch takes the host time, a kernel on an idle stream starts a little later, and
// a host function holds up what is behind it.
#include <thread>

#include "simulator.h"

namespace sim {
namespace {

void schedule(Stream& stream, Call& call, Nanoseconds duration_ns) {
  const bool is_event = call.event != 0;
  call.start_ns =
      std::max(next_start_ns(stream), is_event ? 0 : call.queued_ns + state().settings.start_delay_ns);
  call.end_ns = stream.idle_at_ns = call.start_ns + duration_ns;
  if (!is_event) {
    if (state().on_work != nullptr) state().on_work(call);
  } else if (const auto found = state().events.find(call.event); found != state().events.end()) {
    found->second.reached_at_ns = call.end_ns;
  }
}

void complete_log_entry(const Call& call) {
  std::vector<Call>& log = state().log;
  const auto entry = std::ranges::find(log.rbegin(), log.rend(), call.serial, &Call::serial);
  if (entry == log.rend()) return;
  entry->start_ns = call.start_ns;
  entry->end_ns = call.end_ns;
}

}  // namespace

void begin_submission(Call& call) {
  call.correlation = ++state().last_correlation;
  if (state().on_submit != nullptr) state().on_submit(call);
  state().now_ns += state().settings.launch_ns;
  // A profiler reads the real clock, which must agree that the launch took that long.
  const auto until = std::chrono::steady_clock::now() + std::chrono::nanoseconds(state().settings.launch_ns);
  while (state().settings.launch_ns > 0 && std::chrono::steady_clock::now() < until) continue;
}

Status enqueue(Stream& stream, Call& call, Nanoseconds duration_ns, std::function<void()> effect) {
  call.captured = stream.capture != nullptr;
  if (call.event == 0 && call.graph == 0) begin_submission(call);
  if (stream.capture) {
    stream.capture->graph.push_back({call, duration_ns, std::move(effect)});
    return kSuccess;
  }
  call.serial = ++state().last_serial;
  call.queued_ns = state().now_ns;
  if (is_held(stream)) {
    stream.held.push_back({call, duration_ns});
  } else {
    schedule(stream, call, duration_ns);
  }
  if (effect) effect();
  return kSuccess;
}

bool is_held(Stream& stream) {
  if (!stream.host_function.valid()) return false;
  if (stream.host_function.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return true;
  await_host_function(stream);
  return false;
}

void await_host_function(Stream& stream) {
  if (!stream.host_function.valid()) return;
  std::exchange(stream.host_function, {}).wait();
  stream.idle_at_ns = std::max(stream.idle_at_ns, state().now_ns + state().settings.start_delay_ns);
  for (Work& work : std::exchange(stream.held, {})) {
    schedule(stream, work.call, work.duration_ns);
    complete_log_entry(work.call);
  }
}

void await_host_functions(int device) {
  await_host_function(state().legacy_streams[device]);
  for (auto& [handle, stream] : state().streams) {
    if (stream.device == device) await_host_function(stream);
  }
}

// All data has moved by the time that a call returns, so the function can start at once.
Status launch_host_function(Handle handle, std::function<void()> function) {
  return logged("host_function", [&](Call& call) -> Status {
    Stream* stream;
    TRY(use_stream(handle, call, stream));
    if (stream->capture) return refuse(*stream->capture, kCaptureUnsupported);
    await_host_function(*stream);
    stream->host_function = std::async(std::launch::async, std::move(function));
    return kSuccess;
  });
}

}  // namespace sim
