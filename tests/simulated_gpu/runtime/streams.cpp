// Streams, and the order that the legacy stream imposes on the blocking ones.
#include "simulator.h"

namespace sim {
namespace {

constexpr unsigned kNonBlocking = 1;

bool is_legacy(const Stream& stream) { return &stream == &state().legacy_streams[stream.device]; }

Nanoseconds finish_ns(const Stream& stream) {
  return is_legacy(stream) ? next_start_ns(stream) : stream.idle_at_ns;
}

Status use_stream_from_host(Handle handle, Call& call, Stream*& stream) {
  TRY(use_stream(handle, call, stream));
  return stream->capture ? refuse(*stream->capture, kCaptureUnsupported) : check_unsafe_call();
}

}  // namespace

Status find_stream(Handle handle, Stream*& stream) {
  Thread& thread = this_thread();
  if (handle <= kPerThreadStream && thread.device == kNoContext) return kInvalidContext;
  if (handle <= kLegacyStream) {
    stream = &state().legacy_streams[thread.device];
    return kSuccess;
  }
  if (handle == kPerThreadStream) {
    Handle& own = thread.default_streams[thread.device];
    if (own == 0) state().streams[own = new_handle()].device = thread.device;
    handle = own;
  }
  const auto found = state().streams.find(handle);
  if (found == state().streams.end()) return kInvalidHandle;
  stream = &found->second;
  return kSuccess;
}

Status use_stream(Handle handle, Call& call, Stream*& stream) {
  call.stream = handle == kLegacyStream ? 0 : static_cast<std::intptr_t>(handle);
  TRY(find_stream(handle, stream));
  call.device = stream->device;
  if (stream->capture && stream->capture->invalidated) return kCaptureInvalidated;
  return is_legacy(*stream) ? check_legacy_use(stream->device) : kSuccess;
}

Nanoseconds next_start_ns(const Stream& stream) {
  Nanoseconds start_ns = std::max(state().now_ns, stream.idle_at_ns);
  if (is_legacy(stream)) {
    for (const auto& [handle, other] : state().streams) {
      if (other.blocking && other.device == stream.device) start_ns = std::max(start_ns, other.idle_at_ns);
    }
  } else if (stream.blocking) {
    start_ns = std::max(start_ns, state().legacy_streams[stream.device].idle_at_ns);
  }
  return start_ns;
}

void wait_until(Nanoseconds time_ns) {
  ++state().waits;
  state().now_ns = std::max(state().now_ns, time_ns);
}

void wait_for_device(int device) {
  await_host_functions(device);
  wait_until(state().legacy_streams[device].idle_at_ns);
  for (const auto& [handle, stream] : state().streams) {
    if (stream.device == device) wait_until(stream.idle_at_ns);
  }
  wait_until(state().destroyed_streams_idle_at_ns[device]);
}

Status create_stream(Handle* handle, unsigned flags) {
  return logged("stream_create", [&](Call& call) -> Status {
    if (call.device == kNoContext) return kInvalidContext;
    if (!handle || flags > kNonBlocking) return kInvalidValue;
    *handle = new_handle();
    call.stream = static_cast<std::intptr_t>(*handle);
    state().streams[*handle] = {.device = call.device, .blocking = flags != kNonBlocking};
    return kSuccess;
  });
}

Status destroy_stream(Handle handle) {
  return logged("stream_destroy", [&](Call& call) -> Status {
    call.stream = static_cast<std::intptr_t>(handle);
    const auto found = state().streams.find(handle);
    if (found == state().streams.end()) return kInvalidHandle;
    call.device = found->second.device;
    await_host_function(found->second);
    Nanoseconds& idle_at_ns = state().destroyed_streams_idle_at_ns[call.device];
    idle_at_ns = std::max(idle_at_ns, found->second.idle_at_ns);
    state().streams.erase(found);
    return kSuccess;
  });
}

Status synchronize_stream(Handle handle) {
  return logged("stream_sync", [&](Call& call) -> Status {
    Stream* stream;
    TRY(use_stream_from_host(handle, call, stream));
    await_host_function(*stream);
    wait_until(finish_ns(*stream));
    return kSuccess;
  });
}

Status query_stream(Handle handle) {
  return logged("stream_query", [&](Call& call) -> Status {
    Stream* stream;
    TRY(use_stream_from_host(handle, call, stream));
    return is_held(*stream) || finish_ns(*stream) > state().now_ns ? kNotReady : kSuccess;
  });
}

Status synchronize_device() {
  return logged("device_sync", [&](Call& call) -> Status {
    if (call.device == kNoContext) return kInvalidContext;
    Status status = kSuccess;
    for (auto& [handle, stream] : state().streams) {
      if (stream.capture && stream.device == call.device)
        status = refuse(*stream.capture, kCaptureUnsupported);
    }
    TRY(status);
    wait_for_device(call.device);
    return kSuccess;
  });
}

}  // namespace sim
