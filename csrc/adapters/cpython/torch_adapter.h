// The extension's side of the PyTorch adapter. All of it needs the GIL.
#pragma once

#include <Python.h>

#include <string>

#include "core/call/description.h"

namespace opprof::python {

// A function of the PyTorch module at `path`, which it loads. Throws std::runtime_error.
void* find_torch_entry(const std::string& path, const char* name);

// Loads the module at `path`, or throws std::runtime_error. `call` is the code of `Module.__call__`, and
// `queue_callback` runs a function at the end of the current backward pass. `kernels` is the set in which
// `torch.library` lists what it has registered.
void attach_torch(const std::string& path, PyObject* call, PyObject* queue_callback, PyObject* kernels);
void detach_torch();
void expect_torch_gpu();

// Gives a call that another adapter records the layers and the phase that an op would have.
void locate_as_torch_op(Description& description);

// A function that calls `function` inside a row. It is native, since `torch.compile` would trace a Python
// one.
PyObject* observed_as_torch_row(PyObject* function, std::string name);

// A row from its making until `end`, or until it is dropped.
class TorchRow {
 public:
  explicit TorchRow(const char* name);
  TorchRow(const TorchRow&) = delete;
  TorchRow& operator=(const TorchRow&) = delete;
  ~TorchRow() { end(true); }

  void end(bool failed);

 private:
  bool is_open_;
};

}  // namespace opprof::python
