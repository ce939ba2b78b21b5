// How opprof's extension, which knows Python, and the PyTorch module, which knows ATen, call each other.
// The module is compiled on the user's machine, perhaps with another standard library, so this is plain data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace opprof::pytorch {

// An `nn.Module`. Equal ones are one object, which lives for ever.
struct Layer {
  const char* name;
  const char* class_name;
};

// Outermost first.
struct Layers {
  const Layer* const* items;
  size_t count;
};

// What a line of Inductor's generated code was compiled from. It lives for ever.
struct Origin {
  uint32_t source;  // an opprof_source, or 0
  Layers layers;
};

struct Frames {
  const void* innermost;
  uint64_t hash;  // equal for as long as the thread's line, layers and origin are
};

struct Host {
  // Leaves out the hash if the innermost frame is `known`.
  Frames (*frames)(const void* known);
  // The list holds until the thread's next call.
  Layers (*running_layers)();
  // Null unless the thread is running generated code.
  const Origin* (*origin)();
  // Called in a backward pass that has started a collective.
  void (*expect_wait)();
  // Called when an op has been recorded. Under `try_fixes` it may take the GIL.
  void (*note_op_end)();
  // How often the GIL has gone from one thread to another, and whether the calling thread had it last.
  const unsigned long* gil_switches;
  bool (*had_gil_last)();
  // 0 if `torch.library` has given no op of ATen a kernel for that device, and otherwise a hash of the ops.
  uint64_t (*python_kernels)(bool on_gpu);
};

struct Place {
  uint32_t scope;
  uint32_t labels;
};

struct Module {
  void (*attach)(const Host* host);
  void (*detach)();
  // Whether the process may have work on a GPU that no op shows.
  void (*expect_gpu)();
  // A row for what PyTorch does not report itself. `token` is any address that is unique until the end.
  void (*begin)(const void* token, const char* name);
  void (*end)(const void* token, bool failed);
  // The scope and the labels that an op would get now. It leaves `place` as it is if it cannot tell.
  void (*locate)(Place* place);
};

// Whether a call can reach a kernel that is registered for this dispatch key. None means every backend.
constexpr bool can_reach(std::string_view key, bool on_gpu) {
  return key.empty() || key == "CPU" || (on_gpu && key == "CUDA") || key == "BackendSelect" ||
         key.find("Composite") != std::string_view::npos;
}

constexpr const char* kEntry = "opprof_torch_module";

// The rows that the extension adds.
constexpr const char* kCompilation = "torch.compile";
constexpr const char* kRecompilation = "torch.compile (again)";
constexpr const char* kReplay = "CUDAGraph.replay";
constexpr const char* kSynchronize = "cuda.synchronize";
constexpr const char* kWait = "c10d::wait";
constexpr const char* kWaitInBackward = "c10d::wait_for_gradients";

}  // namespace opprof::pytorch
