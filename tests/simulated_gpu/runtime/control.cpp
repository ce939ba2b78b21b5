// What control.py calls.
#include "simulator.h"

using namespace sim;

#define LOCK const std::scoped_lock lock(state().mutex)

EXPORT void simulator_reset() {
  LOCK;
  for (int device = 0; device < kDeviceCount; ++device) wait_for_device(device);
  for (auto& [handle, stream] : state().streams) stream.capture.reset();
  state().settings = {};
  state().log = std::vector<Call>();
  this_thread().last_error = kSuccess;
  this_thread().capture_mode = kGlobal;
}

EXPORT void simulator_clear_log() {
  LOCK;
  state().log.clear();
}

EXPORT void simulator_set_logging(bool on) {
  LOCK;
  state().settings.logging = on;
}

// One line for each call, its fields between tabs. The text lasts until this thread asks again.
EXPORT const char* simulator_log() {
  LOCK;
  thread_local std::string text;
  text.clear();
  for (const Call& call : state().log) {
    text.append(call.kind).append("\t").append(call.api).append("\t").append(call.name).append("\t");
    const auto add = [](std::int64_t number) { text.append(std::to_string(number)).append(" "); };
    for (const std::int64_t number : std::initializer_list<std::int64_t>{
             call.status, call.thread, call.device, call.stream, std::int64_t(call.event),
             std::int64_t(call.bytes), call.called_ns, call.returned_ns, call.start_ns, call.end_ns,
             call.captured}) {
      add(number);
    }
    for (const Pointer& pointer : call.pointers) {
      add(static_cast<std::int64_t>(pointer.address));
      add(static_cast<std::int64_t>(pointer.allocation));
    }
    text += '\n';
  }
  return text.c_str();
}

EXPORT Nanoseconds simulator_now() {
  LOCK;
  return state().now_ns;
}

EXPORT Nanoseconds simulator_advance(Nanoseconds by_ns) {
  LOCK;
  wait_until(state().now_ns + by_ns);
  return state().now_ns;
}

EXPORT Nanoseconds simulator_own_real_ns() {
  LOCK;
  return state().mutex.held_ns();
}

EXPORT void simulator_set_kernel_ns(Nanoseconds duration_ns, const char* name_part) {
  LOCK;
  if (name_part != nullptr) {
    state().settings.kernel_ns_by_name.emplace_back(name_part, duration_ns);
  } else {
    state().settings.kernel_ns = duration_ns;
  }
}

EXPORT void simulator_set_launch_ns(Nanoseconds duration_ns) {
  LOCK;
  state().settings.launch_ns = duration_ns;
}

EXPORT void simulator_set_start_delay_ns(Nanoseconds delay_ns) {
  LOCK;
  state().settings.start_delay_ns = delay_ns;
}

EXPORT bool simulator_has_context(int device) {
  LOCK;
  return device >= 0 && device < kDeviceCount && state().has_context[device];
}

EXPORT void simulator_set_bandwidth(double bytes_per_second) {
  LOCK;
  state().settings.bytes_per_second = bytes_per_second;
}

EXPORT void simulator_set_memory_limit(std::size_t bytes) {
  LOCK;
  state().settings.memory_bytes = bytes;
}

EXPORT std::size_t simulator_used_bytes(int device) {
  LOCK;
  return device >= 0 && device < kDeviceCount ? state().used_bytes[device] : 0;
}

EXPORT std::size_t simulator_live_events() {
  LOCK;
  return state().events.size();
}

EXPORT std::size_t simulator_live_streams() {
  LOCK;
  return state().streams.size();
}

EXPORT void simulator_fail(const char* kind, Status status, long nth, bool sticky, bool fatal) {
  LOCK;
  state().settings.faults.push_back({kind, status, nth, sticky, fatal});
}

EXPORT void simulator_clear_faults() {
  LOCK;
  state().settings.faults.clear();
  state().settings.fatal_status = kSuccess;
}

// Behind every function that CuPy links against and nothing here simulates.
EXPORT Status simulator_unsupported(const char* api) {
  LOCK;
  return unsupported(api);
}
