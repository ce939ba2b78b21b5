// Stream capture, what ruins it, and graphs. A graph runs its work in the order of capture.
#include "simulator.h"

namespace sim {
namespace {

enum CaptureStatus : int { kNotCapturing, kCapturing, kInvalidated };

bool is_capture_mode(int mode) { return mode >= kGlobal && mode <= kRelaxed; }

bool blocks_legacy_stream(const Stream& stream, int device) {
  return stream.capture && stream.blocking && stream.device == device;
}

}  // namespace

Status refuse(Capture& capture, Status status) {
  capture.invalidated = true;
  return status;
}

Status check_legacy_use(int device) {
  Status status = kSuccess;
  for (auto& [handle, stream] : state().streams) {
    if (blocks_legacy_stream(stream, device)) status = refuse(*stream.capture, kCaptureImplicit);
  }
  return status;
}

// The rule that the vendors document under cuThreadExchangeStreamCaptureMode.
Status check_unsafe_call() {
  const Thread& thread = this_thread();
  if (thread.capture_mode == kRelaxed) return kSuccess;
  Status status = kSuccess;
  for (auto& [handle, stream] : state().streams) {
    if (!stream.capture) continue;
    Capture& capture = *stream.capture;
    const bool forbids = capture.thread == thread.number
                             ? capture.mode != kRelaxed
                             : capture.mode == kGlobal && thread.capture_mode == kGlobal;
    if (forbids) status = refuse(capture, kCaptureUnsupported);
  }
  return status;
}

Status begin_capture(Handle handle, int mode) {
  return logged("capture_begin", [&](Call& call) -> Status {
    Stream* stream;
    if (handle <= kLegacyStream) return kCaptureUnsupported;
    if (!is_capture_mode(mode)) return kInvalidValue;
    TRY(use_stream(handle, call, stream));
    if (stream->capture) return kIllegalState;
    if (state().on_submit != nullptr) state().on_submit(call);
    stream->capture =
        std::make_shared<Capture>(Capture{.origin = handle, .thread = call.thread, .mode = mode});
    return kSuccess;
  });
}

Status end_capture(Handle handle, Handle* graph) {
  return logged("capture_end", [&](Call& call) -> Status {
    Stream* stream;
    call.stream = static_cast<std::intptr_t>(handle);
    *graph = 0;
    if (state().on_submit != nullptr) state().on_submit(call);
    TRY(find_stream(handle, stream));
    const std::shared_ptr<Capture> capture = stream->capture;
    if (!capture) return kIllegalState;
    if (capture->origin != handle) return kCaptureUnmatched;
    if (capture->mode != kRelaxed && capture->thread != call.thread) return kCaptureWrongThread;
    for (auto& [other_handle, other] : state().streams) {
      if (other.capture == capture) other.capture.reset();
    }
    if (capture->invalidated) return kCaptureInvalidated;
    state().graphs[*graph = new_handle()] = std::move(capture->graph);
    return kSuccess;
  });
}

Status capture_status(Handle handle, int* status) {
  Stream* stream;
  TRY(injected_fault("capture_query"));
  if (status == nullptr) return kInvalidValue;
  TRY(find_stream(handle, stream));
  if (handle <= kLegacyStream) {
    for (const auto& [other_handle, other] : state().streams) {
      // Asking is an error, but it does not ruin the capture.
      if (blocks_legacy_stream(other, stream->device)) return kCaptureImplicit;
    }
  }
  *status = !stream->capture ? kNotCapturing : stream->capture->invalidated ? kInvalidated : kCapturing;
  return kSuccess;
}

Status exchange_capture_mode(int* mode) {
  if (mode == nullptr || !is_capture_mode(*mode)) return kInvalidValue;
  std::swap(*mode, this_thread().capture_mode);
  return kSuccess;
}

Status instantiate_graph(Handle* executable, Handle graph) {
  const auto found = state().graphs.find(graph);
  if (found == state().graphs.end()) return kInvalidValue;
  state().graphs[*executable = new_handle()] = found->second;
  return kSuccess;
}

Status destroy_graph(Handle graph) { return state().graphs.erase(graph) != 0 ? kSuccess : kInvalidValue; }

Status launch_graph(Handle graph, Handle handle) {
  Stream* stream = nullptr;
  auto found = state().graphs.find(graph);
  TRY(logged("graph_launch", [&](Call& call) -> Status {
    if (found == state().graphs.end()) return kInvalidValue;
    TRY(use_stream(handle, call, stream));
    call.captured = stream->capture != nullptr;
    begin_submission(call);
    return kSuccess;
  }));
  for (const Work& work : found->second) {
    Call call = begin_call(work.call.kind);
    call.graph = graph;
    call.correlation = state().last_correlation;
    call.name = work.call.name;
    call.bytes = work.call.bytes;
    call.pointers = work.call.pointers;
    use_stream(handle, call, stream);
    end_call(call, enqueue(*stream, call, work.duration_ns, work.effect));
  }
  return kSuccess;
}

}  // namespace sim
