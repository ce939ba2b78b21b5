// What every function of the C API needs.
#pragma once

#include <string>

#include "core/call/call.h"
#define OPPROF_NO_MACROS
#include "opprof.h"

namespace opprof::api {

// Asking must not create the session, which takes a millisecond.
inline Session* session_if_recording() {
  Session* const session = Session::instance_if_made();
  return session != nullptr && session->is_recording() ? session : nullptr;
}

// No exception may reach C. A failure gives a zero.
template <class Work>
[[gnu::always_inline]] inline auto guarded(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    Session::instance().note_lost_call();
    return decltype(work())();
  }
}

// A profile is UTF-8, so bytes that are not come out escaped. Null is the empty text.
std::string text_of(const char* text);

// Empty for a number that was never given out.
std::optional<Queue> queue_of(opprof_device device, Stream stream);
bool is_gpu(opprof_device device);
inline SingleWriter<bool> has_gpus;

StackId stack_of(opprof_source source);
ScopeId scope_of(opprof_subscope subscope, ScopeId outer);

}  // namespace opprof::api
