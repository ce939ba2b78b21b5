#include "adapters/cpython/torch_adapter.h"

#include <dlfcn.h>
#include <pybind11/pybind11.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "adapters/cpython/code_owners.h"
#include "adapters/cpython/costly_lines.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/ref.h"
#include "adapters/cpython/torch_layers.h"
#include "adapters/cpython/torch_origins.h"
#include "base/text.h"

namespace py = pybind11;

namespace opprof::python {
namespace {

const pytorch::Module* module = nullptr;
bool is_attached = false;
PyObject* after_backward = nullptr;
PyObject* library_kernels = nullptr;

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

// An entry reads "aten/sinc/CPU". No Python code runs here: `torch.compile` could be waiting to trace it.
uint64_t python_kernels(bool on_gpu) {
  static PyObject* hashed_kernels = nullptr;
  static std::array<uint64_t, 2> hashes{};
  if (is_finalizing()) return 1;
  const py::gil_scoped_acquire gil;
  const ErrorSetAside kept(PyErr_Occurred() != nullptr);
  if (hashed_kernels == nullptr || PyObject_RichCompareBool(library_kernels, hashed_kernels, Py_EQ) != 1) {
    Py_XSETREF(hashed_kernels, py::handle{library_kernels}.attr("copy")().release().ptr());
    hashes = {};
    for (const py::handle entry : py::handle{hashed_kernels}) {
      const std::string name = PyUnicode_Check(entry.ptr()) ? to_utf8(entry.ptr()) : "";
      if (!starts_with(name, "aten/")) continue;
      const std::string key = name.substr(name.rfind('/') + 1);
      const uint64_t hash = std::hash<std::string>()(name);
      if (pytorch::can_reach(key, false)) hashes[0] += hash;
      if (pytorch::can_reach(key, true)) hashes[1] += hash;
    }
  }
  return hashes.at(on_gpu ? 1 : 0);
}

}  // namespace

void* find_torch_entry(const std::string& path, const char* name) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? dlsym(library, name) : nullptr;
  if (entry == nullptr)
    throw std::runtime_error(dlerror());  // NOLINT(concurrency-mt-unsafe): glibc's is safe
  return entry;
}

void attach_torch(const std::string& path, PyObject* call, PyObject* queue_callback, PyObject* kernels) {
  static const pytorch::Host host{running_frames,
                                  running_layers,
                                  running_origin,
                                  expect_wait,
                                  [] { note_op_end(Session::instance()); },
                                  GilWatch::switch_count(),
                                  GilWatch::had_it_last,
                                  python_kernels};
  if (module == nullptr) {
    module = reinterpret_cast<const pytorch::Module* (*)()>(find_torch_entry(path, pytorch::kEntry))();
    after_backward = Py_NewRef(queue_callback);
    library_kernels = Py_NewRef(kernels);
  }
  watch_layers(call);
  module->attach(&host);
  is_attached = true;
}

void detach_torch() {
  if (!std::exchange(is_attached, false)) return;
  module->detach();
  unwatch_layers();
  forget_origins();
}

void expect_torch_gpu() {
  if (is_attached) module->expect_gpu();
}

void locate_as_torch_op(Description& description) {
  if (!is_attached) return;
  pytorch::Place place{description.scope, description.labels};
  module->locate(&place);
  description.scope = place.scope;
  description.labels = place.labels;
}

PyObject* observed_as_torch_row(PyObject* function, std::string name) {
  auto observed = [function = py::reinterpret_borrow<py::object>(function), name = std::move(name)](
                      const py::args& arguments, const py::kwargs& keywords) {
    TorchRow row(name.c_str());
    auto result =
        py::reinterpret_steal<py::object>(PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()));
    if (!result) throw py::error_already_set();
    row.end(false);
    return result;
  };
  return py::cpp_function(std::move(observed)).release().ptr();
}

TorchRow::TorchRow(const char* name) : is_open_(is_attached) {
  if (is_open_) module->begin(this, name);
}

void TorchRow::end(bool failed) {
  if (std::exchange(is_open_, false)) module->end(this, failed);
}

}  // namespace opprof::python
