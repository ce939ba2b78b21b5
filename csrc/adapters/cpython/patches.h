#pragma once

#include <Python.h>

#include <vector>

#include "adapters/cpython/ref.h"

namespace opprof::python {

// Function pointers swapped for ours, and how to put them back. All of it needs the GIL.
class Patches {
 public:
  // `where` must outlive the patch. Throws std::runtime_error if it is read-only.
  template <class Function>
  void set(Function* where, Function hook) {
    set_pointer(reinterpret_cast<void**>(where), reinterpret_cast<void*>(hook));
  }

  // Finds a slot in a type, or gives null.
  using FindSlot = void** (*)(PyTypeObject*);

  // Patches a slot in `type`, in the subclasses that inherit it, and in methods such as `__getitem__`.
  void set_slot(PyTypeObject* type, FindSlot find, void* hook);

  // A pointer that someone has since replaced again is left to them; our hooks then only pass calls on.
  void restore();

 private:
  struct Pointer {
    void** where;
    void* original;
    void* hook;
  };

  struct Slot {
    PyTypeObject* type;
    FindSlot find;
    void* original;
    void* hook;
  };

  void set_pointer(void** where, void* hook);

  std::vector<Pointer> pointers_;
  std::vector<Slot> slots_;
  uintptr_t last_writable_page_ = 0;
};

}  // namespace opprof::python
