// Events: each belongs to one device, and is reached when its stream gets to it.
#include "simulator.h"

namespace sim {
namespace {

constexpr Nanoseconds kHeld = INT64_MAX;
constexpr unsigned kDisableTiming = 2;
#ifdef SIMULATE_HIP
constexpr unsigned kKnownEventFlags = 0xE0000007;  // HIP adds three for the scope of the fence
constexpr bool kReadsTheStream = true;
#else
constexpr unsigned kKnownEventFlags = 7;
constexpr bool kReadsTheStream = false;
#endif

Status use_event(Handle handle, Call& call, Event*& event) {
  call.event = handle;
  const auto found = state().events.find(handle);
  if (found == state().events.end()) return kInvalidHandle;
  event = &found->second;
  call.device = event->device;
  return kSuccess;
}

Status use_event_from_host(Handle handle, Call& call, Event*& event) {
  TRY(use_event(handle, call, event));
  if (const auto capture = event->capture.lock()) return refuse(*capture, kCapturedEvent);
  return event->captured ? kInvalidValue : kSuccess;
}

// To query an event or wait for it, HIP reads its stream, even one that has been destroyed.
Status check_stream_of(const Event& event) {
  if (!kReadsTheStream) return kSuccess;
  const bool is_gone = event.stream > kPerThreadStream && !state().streams.contains(event.stream);
  return is_gone ? kIllegalAddress : kSuccess;
}

// Null unless the event was recorded behind a host function.
Stream* holder_of(const Event& event) {
  if (event.reached_at_ns != kHeld) return nullptr;
  return event.stream <= kLegacyStream ? &state().legacy_streams[event.device]
                                       : &state().streams.at(event.stream);
}

}  // namespace

Status create_event(Handle* handle, unsigned flags) {
  return logged("event_create", [&](Call& call) -> Status {
    if (call.device == kNoContext) return kInvalidContext;
    if (!handle || flags & ~kKnownEventFlags) return kInvalidValue;
    call.event = *handle = new_handle();
    call.bytes = flags;
    state().events[*handle] = {.device = call.device, .timed = !(flags & kDisableTiming)};
    return kSuccess;
  });
}

Status destroy_event(Handle handle) {
  return logged("event_destroy", [&](Call& call) -> Status {
    Event* event;
    TRY(use_event(handle, call, event));
    state().events.erase(handle);
    return kSuccess;
  });
}

Status record_event(Handle handle, Handle stream_handle) {
  return logged("event_record", [&](Call& call) -> Status {
    Event* event;
    Stream* stream;
    TRY(use_event(handle, call, event));
    TRY(use_stream(stream_handle, call, stream));
    if (event->device != stream->device) return kInvalidHandle;
    event->capture = stream->capture;
    call.captured = event->captured = stream->capture != nullptr;
    event->stream =
        stream_handle == kPerThreadStream ? this_thread().default_streams[stream->device] : stream_handle;
    event->waits_before = state().waits;
    event->reached_at_ns = call.captured ? -1 : kHeld;
    if (!call.captured) enqueue(*stream, call, 0);
    return kSuccess;
  });
}

Status query_event(Handle handle) {
  return logged("event_query", [&](Call& call) -> Status {
    Event* event;
    TRY(use_event_from_host(handle, call, event));
    TRY(check_unsafe_call());
    TRY(check_stream_of(*event));
    if (Stream* holder = holder_of(*event); holder != nullptr && is_held(*holder)) return kNotReady;
    // No device answers in no time. Where launches are free, an op is thus queued before its first event is
    // reached.
    const bool is_too_soon = event->reached_at_ns == state().now_ns && event->waits_before == state().waits;
    return event->reached_at_ns > state().now_ns || is_too_soon ? kNotReady : kSuccess;
  });
}

Status synchronize_event(Handle handle) {
  return logged("event_sync", [&](Call& call) -> Status {
    Event* event;
    TRY(use_event_from_host(handle, call, event));
    TRY(check_unsafe_call());
    TRY(check_stream_of(*event));
    if (Stream* holder = holder_of(*event)) await_host_function(*holder);
    wait_until(event->reached_at_ns);
    return kSuccess;
  });
}

Status elapsed_time(float* milliseconds, Handle start_handle, Handle end_handle) {
  return logged("event_elapsed", [&](Call& call) -> Status {
    Event* start;
    Event* end;
    if (!milliseconds) return kInvalidValue;
    TRY(use_event_from_host(start_handle, call, start));
    TRY(use_event_from_host(end_handle, call, end));
    if (!start->timed || !end->timed || start->device != end->device) return kInvalidHandle;
    if (start->reached_at_ns < 0 || end->reached_at_ns < 0) return kInvalidHandle;
    if (std::max(start->reached_at_ns, end->reached_at_ns) > state().now_ns) return kNotReady;
    call.start_ns = start->reached_at_ns;
    call.end_ns = end->reached_at_ns;
    *milliseconds = static_cast<float>(static_cast<double>(call.end_ns - call.start_ns) / 1e6);
    return kSuccess;
  });
}

Status wait_for_event(Handle stream_handle, Handle event_handle) {
  return logged("stream_wait", [&](Call& call) -> Status {
    Event* event;
    Stream* stream;
    TRY(use_event(event_handle, call, event));
    TRY(use_stream(stream_handle, call, stream));
    if (auto capture = event->capture.lock()) {
      if (stream_handle <= kLegacyStream) return refuse(*capture, kCaptureImplicit);
      stream->capture = std::move(capture);  // this is how a second stream joins a capture
    }
    if (Stream* holder = holder_of(*event)) await_host_function(*holder);
    call.captured = stream->capture != nullptr;
    if (!call.captured) stream->idle_at_ns = std::max(stream->idle_at_ns, event->reached_at_ns);
    return kSuccess;
  });
}

}  // namespace sim
