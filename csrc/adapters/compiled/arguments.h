// Tells arrays and callbacks from other values, in a few nanoseconds. It needs the GIL, and runs no Python.
#pragma once

#include <array>

#include "adapters/cpython/invocation.h"

namespace opprof::compiled {

// Bits, so that the kinds of several values can be combined.
enum ValueKind : uint8_t {
  kPlainValue = 0,
  kNdarray = 1,
  kBuffer = 2,        // a memoryview, Python's or Cython's, or an `array.array`
  kTensor = 4,        // another library's array, which has `__dlpack__`
  kUsersTensor = 32,  // one whose `shape` or `dtype` would run the user's code
  kAnyArray = kNdarray | kBuffer | kTensor | kUsersTensor,
  kCallback = 8,  // calling it runs Python code
  kContainer = 16,
};

// A type's version tag changes with the type, and is never given to another.
struct KnownType {
  const PyTypeObject* type;
  unsigned version;
  ValueKind kind;
};

inline std::array<KnownType, 256> known_types{};

ValueKind learn_type(PyTypeObject* type, KnownType& slot);

[[gnu::always_inline]] inline ValueKind kind_of(PyObject* value) {
  PyTypeObject* const type = Py_TYPE(value);
  KnownType& slot = known_types[type->tp_version_tag % known_types.size()];
  return slot.type == type && slot.version == type->tp_version_tag ? slot.kind : learn_type(type, slot);
}

// The kinds among the first few items of a list, tuple or dict, and of those inside it.
unsigned kinds_in_container(PyObject* container, int depth_left = 2);

[[gnu::always_inline]] inline unsigned kinds_in(PyObject* value) {
  const ValueKind kind = kind_of(value);
  return kind == kContainer ? kinds_in_container(value) : unsigned{kind};
}

[[gnu::always_inline]] inline unsigned kinds_in_arguments(const python::Invocation& invocation) {
  const size_t count =
      invocation.count() + (invocation.names != nullptr ? PyTuple_GET_SIZE(invocation.names) : 0);
  unsigned kinds = 0;
  for (size_t at = 0; at < count; ++at) kinds |= kinds_in(invocation.args[at]);
  if (invocation.dict != nullptr) {
    invocation.for_each_keyword([&](PyObject* /*name*/, PyObject* value) { kinds |= kinds_in(value); });
  }
  return kinds;
}

// Calls `visit(item)` for at most `most` items of a list or tuple, or values of a dict.
template <class Visit>
void for_each_item(PyObject* container, Py_ssize_t most, const Visit& visit) {
  if (PyDict_Check(container)) {
    PyObject* value = nullptr;
    for (Py_ssize_t at = 0; most-- > 0 && PyDict_Next(container, &at, nullptr, &value) != 0;) visit(value);
  } else {
    for (Py_ssize_t at = 0; at < most && at < PySequence_Fast_GET_SIZE(container); ++at) {
      visit(PySequence_Fast_GET_ITEM(container, at));
    }
  }
}

}  // namespace opprof::compiled
