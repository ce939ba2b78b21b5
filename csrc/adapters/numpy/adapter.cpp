#include "adapters/numpy/adapter.h"

#include "adapters/arrays/numpy_abi.h"
#include "adapters/cpython/method_hooks.h"
#include "adapters/numpy/hooks/callable_hooks.h"
#include "adapters/numpy/hooks/memory_hooks.h"
#include "adapters/numpy/hooks/observe.h"
#include "adapters/numpy/hooks/remembered_calls.h"
#include "core/session.h"

namespace opprof::numpy {
namespace {

using python::Convention;
using python::Invocation;
using python::Ref;

python::Patches& array_patches = *new python::Patches;

binaryfunc original_getitem = nullptr;
objobjargproc original_setitem = nullptr;
const OpSpec* getitem_spec = nullptr;
const OpSpec* setitem_spec = nullptr;

PyObject* getitem_hook(PyObject* array, PyObject* index) {
  return observe(*getitem_spec,
                 {Convention::kNoneOrOne, true, reinterpret_cast<void*>(original_getitem), array, &index, 1});
}

int setitem_hook(PyObject* array, PyObject* index, PyObject* value) {
  if (value == nullptr) return original_setitem(array, index, value);
  const std::array args{index, value};
  const Ref result(
      observe(*setitem_spec, {Convention::kAssign, true, reinterpret_cast<void*>(original_setitem), array,
                              args.data(), args.size()}));
  return result ? 0 : -1;
}

template <auto kSlot>
void** mapping_slot(PyTypeObject* type) {
  return type->tp_as_mapping != nullptr ? reinterpret_cast<void**>(&(type->tp_as_mapping->*kSlot)) : nullptr;
}

void hook_indexing() {
  if (original_getitem == nullptr) {
    getitem_spec = &OpSpec::of({"numpy", "getitem", "index", "getitem", "a:source index:in", std::nullopt});
    setitem_spec =
        &OpSpec::of({"numpy", "setitem", "index", "setitem", "a:scatter index:in value:in", std::nullopt});
    original_getitem = np.array_type->tp_as_mapping->mp_subscript;
    original_setitem = np.array_type->tp_as_mapping->mp_ass_subscript;
  }
  array_patches.set_slot(np.array_type, mapping_slot<&PyMappingMethods::mp_subscript>,
                         reinterpret_cast<void*>(getitem_hook));
  array_patches.set_slot(np.array_type, mapping_slot<&PyMappingMethods::mp_ass_subscript>,
                         reinterpret_cast<void*>(setitem_hook));
}

PyObject* handle_c_function(const void* spec, const Invocation& invocation) {
  return observe(*static_cast<const OpSpec*>(spec), invocation);
}

// `self` is a tuple of the function and a capsule of its spec.
PyObject* call_observed(PyObject* self, PyObject* const* args, Py_ssize_t count, PyObject* names) {
  const auto* spec = static_cast<const OpSpec*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(self, 1), nullptr));
  return observe(*spec, {Convention::kVectorcall, false, reinterpret_cast<void*>(PyObject_Vectorcall),
                         PyTuple_GET_ITEM(self, 0), args, static_cast<size_t>(count), names});
}

}  // namespace

void attach(PyObject* numpy_module, PyObject* core_module) {
  if (np.core_module != core_module) recognize(numpy_module, core_module);
  watch_ufuncs(array_patches);
  hook_indexing();
  if (Session::instance().options().record_memory.get()) watch_allocations();
}

void detach() {
  unwatch_allocations();
  unhook_callables();
  array_patches.restore();
  remembered_calls.clear();
}

bool hook_c_function(PyObject* callable, const OpSpec& spec, bool self_is_operand) {
  return python::hook_method(array_patches, callable, {handle_c_function, &spec, self_is_operand});
}

PyObject* observed(PyObject* function, const OpSpec& spec) {
  static PyMethodDef definition{"observed", python::as_c_function(call_observed),
                                METH_FASTCALL | METH_KEYWORDS, nullptr};
  const Ref self(Py_BuildValue("ON", function, PyCapsule_New(const_cast<OpSpec*>(&spec), nullptr, nullptr)));
  return self ? PyCFunction_New(&definition, self.get()) : nullptr;
}

}  // namespace opprof::numpy
