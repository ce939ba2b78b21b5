// Tells which `nn.Module`s a thread is running by reading its frames. Forward hooks would be traced by
// `torch.compile`, and would turn off some of PyTorch's fast paths.
#pragma once

#include <Python.h>

#include <string>

#include "adapters/torch/link.h"

namespace opprof::python {

// `call` is the code of `Module.__call__`. These two need the GIL.
void watch_layers(PyObject* call);
void unwatch_layers();

// Needs the GIL.
const pytorch::Layer* layer_named(const std::string& name, const std::string& class_name);

// The thread's innermost frame and, unless that is `known`, a hash of all that decides its line and layers.
pytorch::Frames running_frames(const void* known);

// It takes the GIL only to name a layer that this thread has not seen before.
pytorch::Layers running_layers();

}  // namespace opprof::python
