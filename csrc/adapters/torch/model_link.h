// As link.h, for the parts that follow a model as a whole.
#pragma once

#include <cstdint>

namespace opprof::pytorch {

struct ModelMode {
  bool is_training = true;
  uint32_t callers_stack = 0;  // only for a model that is not training
};

struct ModelHost {
  // Of the thread's outermost `nn.Module`. It takes the GIL.
  ModelMode (*running_mode)();
  // Whether a tensor's Python object is an `nn.Parameter`. It needs no GIL.
  bool (*is_parameter)(const void* object);
  // Whether its class is any but `Tensor` and `nn.Parameter`. It needs no GIL.
  bool (*is_subclass)(const void* object);
  // Sends the calls that PyTorch's core libraries make of `symbol` to `hook`, until the detach.
  bool (*redirect)(const char* symbol, void* hook);
};

struct ModelModule {
  void (*attach)(const ModelHost* host);
  void (*detach)();
  void (*follow_flags)(bool wants_memory, bool wants_trials);
};

constexpr const char* kModelEntry = "opprof_torch_model_module";

}  // namespace opprof::pytorch
