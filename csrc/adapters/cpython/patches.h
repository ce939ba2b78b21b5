#pragma once

#include <Python.h>

#include <unordered_set>
#include <vector>

#include "adapters/cpython/ref.h"

namespace opprof::python {

// Replaces function pointers with hooks, and restores them. All of it needs the GIL.
class Patches {
 public:
  // `where` must outlive the patch. Throws std::runtime_error if it is read-only.
  template <class Function>
  void set(Function* where, Function hook) {
    set_pointer(reinterpret_cast<void**>(where), reinterpret_cast<void*>(hook));
  }

  // For a pointer inside a Python object, which is always writable. The object must outlive the patch.
  void set_in_object(void** where, void* hook);

  // Finds a slot in a type, or gives null.
  using FindSlot = void** (*)(PyTypeObject*);

  // Patches a slot in `type`, in the subclasses that inherit it, and in methods such as `__getitem__`.
  void set_slot(PyTypeObject* type, FindSlot find, void* hook);

  // A pointer that another tool has replaced since is left alone. Our hook behind it only forwards calls.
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
  std::unordered_set<uintptr_t> writable_pages_;  // checking a page takes five system calls
};

}  // namespace opprof::python
