#pragma once

#include <utility>

#include "opprof.h"

namespace opprof::ggml {

// Ends a call on every way out. Unless `end` is reached, the call is dropped.
class OpenCall {
 public:
  explicit OpenCall(opprof_call* call) : call_(call) {}
  OpenCall(const OpenCall&) = delete;
  OpenCall& operator=(const OpenCall&) = delete;
  ~OpenCall() { opprof_end(call_, nullptr); }

  opprof_call* get() const { return call_; }
  void end(const opprof_work& work) { opprof_end(std::exchange(call_, nullptr), &work); }

 private:
  opprof_call* call_;
};

}  // namespace opprof::ggml
