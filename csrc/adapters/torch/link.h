// How opprof's extension, which knows Python, and the PyTorch module, which knows ATen, call each other.
// The module is compiled on the user's machine, perhaps with another standard library, so this is plain data.
#pragma once

#include <cstddef>

namespace opprof::pytorch {

// The names of the `nn.Module`s that a thread is running, outermost first. Each lives for ever.
struct Layers {
  const char* const* names;
  size_t count;
};

struct Host {
  // The list holds until the thread's next call.
  Layers (*running_layers)();
  // Called in a backward pass that has started a collective.
  void (*expect_wait)();
};

struct Module {
  void (*attach)(const Host* host);
  void (*detach)();
  // Whether the process may have work on a GPU that no op shows.
  void (*expect_gpu)();
  // A row for what PyTorch does not report itself. `token` is any address that is unique until the end.
  void (*begin)(const void* token, const char* name);
  void (*end)(const void* token, bool failed);
};

constexpr const char* kEntry = "opprof_torch_module";

// The rows that the extension adds.
constexpr const char* kCompilation = "torch.compile";
constexpr const char* kWait = "c10d::wait";
constexpr const char* kWaitInBackward = "c10d::wait_for_gradients";

}  // namespace opprof::pytorch
