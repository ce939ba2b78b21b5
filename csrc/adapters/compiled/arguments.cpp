#include "adapters/compiled/arguments.h"

#include <cstring>

#include "adapters/arrays/numpy_abi.h"

namespace opprof::compiled {
namespace {

// As a side effect it gives the type a version tag.
PyObject* class_attribute(PyTypeObject* type, const char* name) {
  const python::Ref key(PyUnicode_InternFromString(name));
  if (!key) PyErr_Clear();
  return key ? _PyType_Lookup(type, key.get()) : nullptr;
}

ValueKind classify(PyTypeObject* type) {
  PyObject* const call = class_attribute(type, "__call__");
  const auto is_named = [type](const char* part) { return std::strstr(type->tp_name, part) != nullptr; };
  constexpr unsigned long kContainers =
      Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS;
  if ((type->tp_flags & kContainers) != 0) return kContainer;
  if (arrays::np.array_type != nullptr && PyType_IsSubtype(type, arrays::np.array_type) != 0) return kNdarray;
  if (PyType_HasFeature(type, Py_TPFLAGS_TYPE_SUBCLASS) != 0) return kPlainValue;
  if (type == &PyFunction_Type || type == &PyMethod_Type || is_named("functools.") ||
      (call != nullptr && PyFunction_Check(call))) {
    return kCallback;
  }
  if (type->tp_as_buffer != nullptr && (is_named("memoryview") || is_named("array.array"))) return kBuffer;
  return class_attribute(type, "__dlpack__") != nullptr ? kTensor : kPlainValue;
}

}  // namespace

ValueKind learn_type(PyTypeObject* type, KnownType& slot) {
  const unsigned version = type->tp_version_tag;
  const ValueKind kind = classify(type);
  if (version != 0) slot = {type, version, kind};
  return kind;
}

unsigned kinds_in_container(PyObject* container, int depth_left) {
  constexpr Py_ssize_t kFirstItems = 8;
  unsigned kinds = 0;
  for_each_item(container, kFirstItems, [&](PyObject* item) {
    const ValueKind kind = kind_of(item);
    if (kind != kContainer) {
      kinds |= kind;
    } else if (depth_left > 1) {
      kinds |= kinds_in_container(item, depth_left - 1);
    }
  });
  return kinds;
}

}  // namespace opprof::compiled
