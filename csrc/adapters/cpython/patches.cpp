#include "adapters/cpython/patches.h"

#include <stdexcept>

#include "platform/system.h"

namespace opprof::python {
namespace {

void swap_in_subclasses(PyTypeObject* type, Patches::FindSlot find, void* from, void* to) {
  // Through `type` itself, as a class may define its own `__subclasses__`.
  const Ref subclasses(
      PyObject_CallMethod(reinterpret_cast<PyObject*>(&PyType_Type), "__subclasses__", "O", type));
  if (!subclasses) {
    PyErr_Clear();
    return;
  }
  for (Py_ssize_t at = 0; at < PyList_GET_SIZE(subclasses.get()); ++at) {
    auto* subclass = reinterpret_cast<PyTypeObject*>(PyList_GET_ITEM(subclasses.get(), at));
    void** slot = find(subclass);
    if (slot != nullptr && *slot == from) *slot = to;
    swap_in_subclasses(subclass, find, from, to);
  }
}

}  // namespace

void Patches::set_pointer(void** where, void* hook) {
  if (*where == hook) return;
  const uintptr_t page = reinterpret_cast<uintptr_t>(where) / 4096;
  if (writable_pages_.count(page) == 0 && !system::is_writable(static_cast<void*>(where))) {
    throw std::runtime_error("its function tables are read-only");
  }
  writable_pages_.insert(page);
  set_in_object(where, hook);
}

void Patches::set_in_object(void** where, void* hook) {
  if (*where == hook) return;
  pointers_.push_back({where, *where, hook});
  *where = hook;
}

void Patches::set_slot(PyTypeObject* type, FindSlot find, void* hook) {
  void* const original = *find(type);
  if (original == hook) return;
  set_pointer(find(type), hook);
  slots_.push_back({type, find, original, hook});
  swap_in_subclasses(type, find, original, hook);

  // New subclasses take their slots from the type's wrapper descriptors, and `super()` calls through them.
  PyObject* attribute = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(type->tp_dict, &at, nullptr, &attribute) != 0;) {
    if (!Py_IS_TYPE(attribute, &PyWrapperDescr_Type)) continue;
    void** wrapped = &reinterpret_cast<PyWrapperDescrObject*>(attribute)->d_wrapped;
    if (*wrapped == original) set_in_object(wrapped, hook);
  }
}

void Patches::restore() {
  for (auto pointer = pointers_.rbegin(); pointer != pointers_.rend(); ++pointer) {
    if (*pointer->where == pointer->hook) *pointer->where = pointer->original;
  }
  pointers_.clear();
  for (const Slot& slot : std::exchange(slots_, {}))
    swap_in_subclasses(slot.type, slot.find, slot.hook, slot.original);
}

}  // namespace opprof::python
