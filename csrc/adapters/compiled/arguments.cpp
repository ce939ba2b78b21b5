#include "adapters/compiled/arguments.h"

#include <cstring>

#include "adapters/arrays/numpy_abi.h"
#include "adapters/cpython/ref.h"
#include "adapters/cpython/stack_walk.h"

namespace opprof::compiled {
namespace {

// As a side effect it gives the type a version tag.
PyObject* class_attribute(PyTypeObject* type, const char* name) {
  const python::Ref key(PyUnicode_InternFromString(name));
  if (!key) PyErr_Clear();
  return key ? _PyType_Lookup(type, key.get()) : nullptr;
}

// Whether reading this attribute of an instance may run code of the user's.
bool runs_users_code(PyTypeObject* type, const char* name) {
  python::Ref getter = python::Ref::share(class_attribute(type, name));
  if (getter && Py_IS_TYPE(getter.get(), &PyProperty_Type))
    getter = python::Ref(PyObject_GetAttrString(getter.get(), "fget"));
  if (!getter) return false;
  if (!PyFunction_Check(getter.get())) {
    PyObject* const get = class_attribute(Py_TYPE(getter.get()), "__get__");
    return get != nullptr && PyFunction_Check(get);
  }
  const auto* const code = reinterpret_cast<PyCodeObject*>(PyFunction_GET_CODE(getter.get()));
  return python::owner_of(python::name_of(code)).origin == python::CodeOwner::kUser;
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
  if (class_attribute(type, "__dlpack__") == nullptr) return kPlainValue;
  for (const char* name : {"shape", "dtype", "__getattr__", "__getattribute__"}) {
    if (runs_users_code(type, name)) return kUsersTensor;
  }
  return kTensor;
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
