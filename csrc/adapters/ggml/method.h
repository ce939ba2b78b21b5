// How nodes are timed. The adapter falls back, for good, when a method turns out not to reach this ggml.
#pragma once

#include <cstdint>

namespace opprof::ggml {

enum class Method : uint8_t {
  kHooks,     // inside the CPU backend, which runs each graph as it would have
  kNodes,     // the backend is given one node at a time
  kCallback,  // the scheduler is made to do that
};

// It also leaves a note, unless the method is the first.
Method current_method();
void fall_back_to(Method method);

}  // namespace opprof::ggml
