#pragma once

#include <utility>

#include "core/session.h"

namespace opprof::cache {

// The calling thread's own `Value`, made anew from the session at each start, and so after a fork.
template <class Value>
Value& of_this_thread(Session& session) {
  // A raw pointer, so that an op in another thread-local's destructor finds null and not a destroyed object.
  thread_local Value* value = nullptr;
  thread_local uint32_t epoch = 0;
  thread_local const struct Reaper {
    ~Reaper() { delete std::exchange(value, nullptr); }
  } reaper;
  if (value == nullptr || epoch != session.epoch()) {
    delete std::exchange(value, nullptr);
    epoch = session.epoch();
    value = new Value(session);
  }
  return *value;
}

}  // namespace opprof::cache
