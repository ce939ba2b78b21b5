#include "adapters/arrays/rerun/plain_arguments.h"

#include <algorithm>

#include "adapters/arrays/costs/models.h"
#include "adapters/arrays/values.h"
#include "base/text.h"

namespace opprof::arrays {
namespace {

constexpr int kMostValues = 1024;
constexpr int kDeepestPlainList = 4;

// What `dtype=` takes besides a string: `float`, `np.float32`, `np.dtype("f4")`.
bool names_a_dtype(PyObject* value) {
  if (PyObject_TypeCheck(value, np.descr_type)) return is_plain_number(*reinterpret_cast<Descr*>(value));
  const auto* type = reinterpret_cast<PyTypeObject*>(value);
  return type == &PyFloat_Type || type == &PyLong_Type || type == &PyBool_Type || type == &PyComplex_Type ||
         std::any_of(np.scalars.begin(), np.scalars.end(), [type](const ScalarType& scalar) {
           return scalar.type == type && is_numeric_kind(scalar.kind);
         });
}

// The 2-norm and the nuclear norm of a matrix take a singular value decomposition.
bool needs_finite_input(const OpCall& call) {
  return call.spec.needs_finite_input || (call.spec.model == models::norm && call.argument("ord") != nullptr);
}

// Whether it is a mock, a wrapper or other code that is not NumPy's own.
bool is_foreign_callable(PyObject* value) {
  if (PyFunction_Check(value)) {
    const std::string_view module = ascii_of(PyDict_GetItemString(PyFunction_GET_GLOBALS(value), "__name__"));
    // `printoptions` is wrapped by contextlib.
    return !starts_with(module, "numpy") && module != "contextlib";
  }
  return PyCallable_Check(value) != 0 && !PyType_Check(value) && !PyCFunction_Check(value) &&
         !Py_IS_TYPE(value, np.ufunc_type) && !Py_IS_TYPE(value, np.dispatcher_type) &&
         std::string_view(Py_TYPE(value)->tp_name) != "PytestTester";
}

// An op that is written in Python calls others by their public names, which the program may have replaced.
bool may_reach_a_patch(const OpCall& call) {
  PyObject* const op = call.invocation.self;
  if (op == nullptr || (!PyFunction_Check(op) && !Py_IS_TYPE(op, np.dispatcher_type))) return false;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(np.public_names, &at, nullptr, &value) != 0;) {
    if (is_foreign_callable(value)) return true;
  }
  return false;
}

class Inspection {
 public:
  Inspection(PyTypeObject* array_type, bool needs_finite_input)
      : array_type_(array_type), needs_finite_input_(needs_finite_input) {}

  NoRerunReason check(Role role, PyObject* value, int depth = 0) {
    if (--values_left_ < 0 || depth > kDeepestPlainList) return NoRerunReason::kOperands;
    if (role == Role::kVeto)
      return value == Py_False || value == Py_None ? NoRerunReason::kNo : NoRerunReason::kUnsafe;
    if (const auto array = Py_IS_TYPE(value, array_type_) ? as_array(value) : std::nullopt) {
      return check_array(role, *array, depth);
    }
    // A kernel takes a number by value.
    if (role == Role::kInOut && number_bytes(value) > 0) return NoRerunReason::kNo;
    if (value == Py_None || value == np.no_value || value == Py_Ellipsis) return NoRerunReason::kNo;
    // Only an array can be swapped for scratch memory, alone or in the tuple that `out=` takes.
    if (is_written(role) && (depth > 0 || role != Role::kOut || !PyTuple_CheckExact(value)))
      return NoRerunReason::kOperands;
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value)) {
      return needs_finite_input_ && role == Role::kIn ? NoRerunReason::kOperands
                                                      : check_all(role, Items(value), depth);
    }
    if (PySlice_Check(value)) {
      const auto& slice = *reinterpret_cast<PySliceObject*>(value);
      const std::array parts{slice.start, slice.stop, slice.step};
      return check_all(role, Items(parts.data(), parts.size()), depth);
    }
    return number_bytes(value) > 0 || PyUnicode_CheckExact(value) || names_a_dtype(value)
               ? NoRerunReason::kNo
               : NoRerunReason::kOperands;
  }

 private:
  NoRerunReason check_all(Role role, const Items& items, int depth) {
    for (PyObject* item : items) {
      if (const NoRerunReason reason = check(role, item, depth + 1); reason != NoRerunReason::kNo)
        return reason;
    }
    return NoRerunReason::kNo;
  }

  NoRerunReason check_array(Role role, const Array& array, int depth) const {
    if (!is_plain_number(*array.descr)) return NoRerunReason::kOperands;
    // It might be an output that this version of NumPy takes in a place that we do not know of.
    if (role == Role::kOther) return NoRerunReason::kUnsafe;
    if (is_written(role) && (depth > 1 || !array.is_writeable)) return NoRerunReason::kOperands;
    // LAPACK prints a complaint about infinities and NaNs, and would do so once more.
    return needs_finite_input_ && !is_all_finite(array) ? NoRerunReason::kOperands : NoRerunReason::kNo;
  }

  PyTypeObject* array_type_;
  bool needs_finite_input_;
  int values_left_ = kMostValues;
};

}  // namespace

NoRerunReason check_arguments(const OpCall& call, PyTypeObject* array_type) {
  Inspection inspection(array_type, needs_finite_input(call));
  NoRerunReason reason = NoRerunReason::kNo;
  call.for_each_argument([&](Role role, PyObject* value) {
    if (reason == NoRerunReason::kNo) reason = inspection.check(role, value);
  });
  return reason == NoRerunReason::kNo && may_reach_a_patch(call) ? NoRerunReason::kUnsafe : reason;
}

}  // namespace opprof::arrays
