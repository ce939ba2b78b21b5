#include "adapters/arrays/operand_hash.h"

namespace opprof::arrays {
namespace {

constexpr size_t kMostHashedItems = 8;

uintptr_t address_of(const void* object) { return reinterpret_cast<uintptr_t>(object); }

}  // namespace

void OperandHash::add_keywords(const python::Invocation& invocation) {
  invocation.for_each_keyword([this](PyObject* name, PyObject* value) {
    add_other(name, true, 0);
    add_other(value, true, 0);
  });
}

void OperandHash::add_other(PyObject* value, bool is_option, int depth) {
  const PyTypeObject* const type = Py_TYPE(value);
  add(address_of(type));
  if (type == &PyFloat_Type || (type == &PyLong_Type && !is_option)) return;
  if (type == np.array_type) {
    add_array(*reinterpret_cast<Ndarray*>(value), true);
  } else if (type == &PySlice_Type) {
    // Only an assignment has no result to tell the slice's length by.
    const auto& slice = *reinterpret_cast<PySliceObject*>(value);
    if (!spec_.is_assignment) return;
    for (PyObject* part : {slice.start, slice.stop, slice.step}) add_other(part, true, 1);
  } else if (value == Py_None || type == &PyBool_Type || value == Py_Ellipsis || value == np.no_value) {
    add(address_of(value));
  } else if (type == &PyTuple_Type || type == &PyList_Type) {
    const Items items(value);
    add(items.size());
    if (depth > 0 || items.size() > kMostHashedItems) {
      is_complete_ = false;
      return;
    }
    for (PyObject* item : items) add_other(item, is_option, 1);
  } else if (type == &PyUnicode_Type) {
    add(PyObject_Hash(value));
  } else if (type == &PyLong_Type || scalar_type_of(value) != nullptr) {
    if (is_option) add(integer_of(value).value_or(INT64_MIN));
  } else if (type != &PyComplex_Type && !PyType_Check(value) && !PyObject_TypeCheck(value, np.descr_type)) {
    is_complete_ = false;
  }
}

void OperandHash::add_other_result(PyObject* result) {
  if (is_sequence(result)) {
    add_other(result, false, 0);
    return;
  }
  // A scalar, or any object out of an array of objects. The size of these two is not told by their type.
  add(address_of(Py_TYPE(result)));
  if (PyBytes_Check(result) || (!PyFloat_Check(result) && as_array(result))) is_complete_ = false;
}

}  // namespace opprof::arrays
