// The shared state, the call log and injected faults.
#include "simulator.h"

namespace sim {

State& state() {
  // Never destroyed: CuPy frees memory and streams while the process exits.
  static State* const instance = [] {
    auto* created = new State;
    for (int device = 0; device < kDeviceCount; ++device) created->legacy_streams[device].device = device;
    return created;
  }();
  return *instance;
}

Nanoseconds clock_reading_ns() {
  static const Nanoseconds least_ns = [] {
    auto least = std::chrono::nanoseconds::max();
    for (int attempt = 0; attempt < 1000; ++attempt) {
      const auto before = std::chrono::steady_clock::now();
      least = std::min(least, std::chrono::steady_clock::now() - before);
    }
    return least.count();
  }();
  return least_ns;
}

void TimedMutex::unlock() {
  if (state().on_return != nullptr) state().on_return();
  held_ += std::chrono::steady_clock::now() - asked_at_ + std::chrono::nanoseconds(clock_reading_ns());
  mutex_.unlock();
}

Thread& this_thread() {
  thread_local Thread thread;
  if (thread.number == 0) thread.number = ++state().thread_count;
  return thread;
}

Handle new_handle() { return state().next_handle += 0x10; }

Status injected_fault(const char* kind) {
  Settings& settings = state().settings;
  if (settings.fatal_status != 0) return settings.fatal_status;
  Status status = kSuccess;
  for (auto fault = settings.faults.begin(); fault != settings.faults.end();) {
    const bool due = std::string_view(kind).starts_with(fault->kind) && --fault->calls_to_go <= 0;
    if (due) status = fault->status;
    if (due && fault->fatal) settings.fatal_status = status;
    fault = due && !fault->sticky ? settings.faults.erase(fault) : fault + 1;
  }
  return status;
}

Call begin_call(const char* kind) {
  const Thread& thread = this_thread();
  return {.kind = kind,
          .api = thread.api,
          .thread = thread.number,
          .device = thread.device,
          .called_ns = state().now_ns};
}

Status end_call(Call& call, Status status) {
  call.status = status;
  call.returned_ns = state().now_ns;
  if (state().settings.logging) state().log.push_back(std::move(call));
  return status;
}

Status unsupported(const char* api) {
  this_thread().api = api;
  return logged("unsupported", [](Call&) { return kNotSupported; });
}

}  // namespace sim
