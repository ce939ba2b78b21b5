#include "adapters/numpy/muted_errors.h"

#include "adapters/numpy/abi.h"

namespace opprof::numpy {
namespace {

using python::Ref;

bool set_error_object(PyObject* object) {
  return static_cast<bool>(Ref(PyObject_CallMethod(np.core_module, "seterrobj", "(O)", object)));
}

// The state is a list of the buffer size, a mask of actions and a callback.
Ref mute_version_1() {
  Ref previous(PyObject_CallMethod(np.core_module, "geterrobj", nullptr));
  if (!previous) return {};
  const Ref buffer_size(PySequence_GetItem(previous.get(), 0));
  if (!buffer_size) return {};
  const Ref muted(Py_BuildValue("[OiO]", buffer_size.get(), 0, Py_None));
  return muted && set_error_object(muted.get()) ? std::move(previous) : Ref();
}

Ref mute_version_2(PyObject* variable) {
  const Ref make(PyObject_GetAttrString(np.core_module, "_make_extobj"));
  const Ref keywords(make ? Py_BuildValue("{ss}", "all", "ignore") : nullptr);
  if (!keywords) return {};
  const Ref muted(PyObject_VectorcallDict(make.get(), nullptr, 0, keywords.get()));
  return muted ? Ref(PyContextVar_Set(variable, muted.get())) : Ref();
}

}  // namespace

MutedFloatingPointErrors::MutedFloatingPointErrors() {
  if (np.is_version_1) {
    previous_ = mute_version_1();
  } else {
    variable_ = Ref(PyObject_GetAttrString(np.core_module, "_extobj_contextvar"));
    if (variable_) previous_ = mute_version_2(variable_.get());
  }
  if (!previous_) PyErr_Clear();
}

MutedFloatingPointErrors::~MutedFloatingPointErrors() {
  if (!previous_ || python::is_finalizing()) return;
  const bool restored = np.is_version_1 ? set_error_object(previous_.get())
                                        : PyContextVar_Reset(variable_.get(), previous_.get()) == 0;
  if (!restored) PyErr_Clear();
}

}  // namespace opprof::numpy
