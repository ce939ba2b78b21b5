#include "adapters/cpython/models_adapter.h"

#include <list>

#include "adapters/cpython/ref.h"
#include "adapters/cpython/stack_walk.h"
#include "adapters/cpython/torch_adapter.h"
#include "adapters/torch/model_link.h"
#include "platform/redirection.h"

namespace opprof::python {
namespace {

// Never destroyed: tensors are freed until the process ends.
struct ModelState {
  const pytorch::ModelModule* module = nullptr;
  bool is_attached = false;
  Ref call;
  Ref parameter_type;
  std::list<system::Redirection> redirections;
};
ModelState& models = *new ModelState;  // NOLINT(bugprone-throwing-static-initialization)

struct UncachedFrames {
  static RunningFrame caller_of(const RunningFrame& frame) { return python::caller_of(frame); }
  static Site site_of(const RunningFrame& frame, int offset, StackId inner) {
    return describe_site({frame.code, offset, inner}, frame.code);
  }
};

// No Python code runs: `torch.compile` could be waiting to trace it.
bool is_in_eval_mode(PyObject* layer) {
  const PyGILState_STATE state = PyGILState_Ensure();
  bool is_eval = false;
  {
    const ErrorSetAside kept(PyErr_Occurred() != nullptr);
    const Ref attributes(PyObject_GenericGetDict(layer, nullptr));
    is_eval = attributes && PyDict_GetItemString(attributes.get(), "training") == Py_False;
    PyErr_Clear();
  }
  PyGILState_Release(state);
  return is_eval;
}

pytorch::ModelMode running_model_mode() {
  RunningFrame outermost{};
  for (RunningFrame frame = innermost_own_frame(); frame.handle != nullptr; frame = caller_of(frame)) {
    if (static_cast<const void*>(frame.code) == models.call.get() && first_local(frame) != nullptr)
      outermost = frame;
  }
  if (outermost.handle == nullptr || is_finalizing() || !is_in_eval_mode(first_local(outermost))) return {};
  UncachedFrames frames;
  return {false, walk_frames(frames, outermost, 1).stack};
}

bool is_torch_parameter(const void* object) {
  const auto* const wanted = reinterpret_cast<PyTypeObject*>(models.parameter_type.get());
  const PyTypeObject* type = static_cast<const PyObject*>(object)->ob_type;
  while (type != nullptr && type != wanted) type = type->tp_base;
  return type != nullptr;
}

bool is_tensor_subclass(const void* object) {
  const auto* const parameter = reinterpret_cast<PyTypeObject*>(models.parameter_type.get());
  const PyTypeObject* const type = static_cast<const PyObject*>(object)->ob_type;
  return type != parameter && type != parameter->tp_base;
}

// The GPUs' allocators are in libc10_cuda.so and libc10_hip.so.
bool redirect_in_c10(const char* symbol, void* hook) {
  return models.redirections.emplace_back("libc10", symbol, hook).has_callers();
}

constexpr pytorch::ModelHost kModelHost{running_model_mode, is_torch_parameter, is_tensor_subclass,
                                        redirect_in_c10};

}  // namespace

void attach_models(const std::string& path, PyObject* call, PyObject* parameter_type) {
  if (models.module == nullptr) {
    void* const entry = find_torch_entry(path, pytorch::kModelEntry);
    models.module = reinterpret_cast<const pytorch::ModelModule* (*)()>(entry)();
    models.call = Ref::share(call);
    models.parameter_type = Ref::share(parameter_type);
  }
  models.module->attach(&kModelHost);
  models.is_attached = true;
  let_models_follow_flags();
}

void detach_models() {
  if (!std::exchange(models.is_attached, false)) return;
  models.module->detach();
  models.redirections.clear();
}

void let_models_follow_flags() {
  const Options& options = Session::instance().options();
  if (models.is_attached) models.module->follow_flags(options.record_memory.get(), options.try_fixes.get());
}

}  // namespace opprof::python
