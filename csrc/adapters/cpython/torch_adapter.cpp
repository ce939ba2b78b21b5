#include "adapters/cpython/torch_adapter.h"

#include <dlfcn.h>
#include <pybind11/pybind11.h>

#include <memory>
#include <stdexcept>

#include "adapters/cpython/ref.h"
#include "adapters/cpython/torch_layers.h"

namespace py = pybind11;

namespace opprof::python {
namespace {

const pytorch::Module* module = nullptr;
bool is_attached = false;
PyObject* after_backward = nullptr;

// DistributedDataParallel waits for its gradients in a callback that it queues after their last collective.
// One of ours runs before it, and queues another to run after it.
void begin_wait() {
  thread_local std::weak_ptr<TorchRow> open;
  if (!open.expired()) return;
  auto row = std::make_shared<TorchRow>(pytorch::kWaitInBackward);
  open = row;
  py::handle{after_backward}(py::cpp_function([row]() mutable { std::exchange(row, nullptr)->end(false); }));
}

void expect_wait() {
  if (is_finalizing()) return;
  const py::gil_scoped_acquire gil;
  try {
    py::handle{after_backward}(py::cpp_function(begin_wait));
  } catch (const py::error_already_set&) {  // NOLINT(bugprone-empty-catch)
    // A node was called by hand, outside a backward pass, so no wait follows.
  }
}

constexpr pytorch::Host kHost{running_layers, expect_wait};

const pytorch::Module* load(const std::string& path) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? dlsym(library, pytorch::kEntry) : nullptr;
  if (entry == nullptr)
    throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is safe
  return reinterpret_cast<const pytorch::Module* (*)()>(entry)();
}

}  // namespace

void attach_torch(const std::string& path, PyObject* call, PyObject* queue_callback) {
  if (module == nullptr) {
    module = load(path);
    after_backward = Py_NewRef(queue_callback);
  }
  watch_layers(call);
  module->attach(&kHost);
  is_attached = true;
}

void detach_torch() {
  if (!std::exchange(is_attached, false)) return;
  module->detach();
  unwatch_layers();
}

void expect_torch_gpu() {
  if (is_attached) module->expect_gpu();
}

TorchRow::TorchRow(const char* name) : is_open_(is_attached) {
  if (is_open_) module->begin(this, name);
}

void TorchRow::end(bool failed) {
  if (std::exchange(is_open_, false)) module->end(this, failed);
}

}  // namespace opprof::python
