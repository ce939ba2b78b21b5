// The extension's side of the PyTorch adapter. All of it needs the GIL.
#pragma once

#include <Python.h>

#include <string>

namespace opprof::python {

// Loads the module at `path`, or throws std::runtime_error. `call` is the code of `Module.__call__`, and
// `queue_callback` runs a function at the end of the current backward pass.
void attach_torch(const std::string& path, PyObject* call, PyObject* queue_callback);
void detach_torch();
void expect_torch_gpu();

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
