#include "adapters/arrays/costs/tally.h"

namespace opprof::arrays {
namespace {

constexpr int kDeepestList = 8;

// A longer list that starts with a number is taken to hold only numbers.
constexpr size_t kLongestMixedList = 32;

bool holds_no_data(PyObject* value) {
  return value == Py_None || value == np.no_value || value == Py_Ellipsis || PySlice_Check(value) ||
         PyUnicode_Check(value) || PyBytes_Check(value) || PyType_Check(value) ||
         PyCallable_Check(value) != 0 || PyObject_TypeCheck(value, np.descr_type) ||
         PyObject_TypeCheck(value, np.scalar_base_type);
}

bool starts_with_array(PyObject* value) {
  for (int depth = 0; depth < kDeepestList && is_sequence(value) && Items(value).size() > 0; ++depth) {
    value = *Items(value).begin();
  }
  return as_array(value).has_value();
}

}  // namespace

void Tally::note_arguments(const OpCall& call) {
  call.for_each_argument([this](Role /*role*/, PyObject* value) {
    for (PyObject* item : is_sequence(value) && starts_with_array(value) ? Items(value) : Items(&value, 1)) {
      if (const auto array = as_array(item)) {
        note(*array);
        note_order(*array);
      }
    }
  });
}

void Tally::read_other(PyObject* value, int depth) {
  if (const auto array = as_array(value)) {
    touch(*array, reads_);
  } else if (const int bytes = number_bytes(value)) {
    // A number on its own stays in a register. In a list it becomes an element.
    if (depth > 0) read_bytes(bytes);
  } else if (!is_sequence(value)) {
    if (depth > 0 || !holds_no_data(value)) reads_known_ = false;
  } else if (Items(value).size() > kLongestMixedList && !starts_with_array(value)) {
    const Dims dims(value);
    reads_known_ = reads_known_ && dims.is_known();
    read_bytes(dims.elements() * dims.leaf_bytes());
  } else {
    for (PyObject* item : Items(value)) {
      if (depth == kDeepestList || --values_left_ < 0) reads_known_ = false;
      if (!reads_known_) return;
      read_other(item, depth + 1);
    }
  }
}

void Tally::write_other(PyObject* value, int depth) {
  if (const auto array = as_array(value)) {
    touch(*array, writes_);
  } else if (const ScalarType* scalar = scalar_type_of(value); scalar != nullptr && scalar->item_bytes > 0) {
    description_.dtypes.add(scalar->dtype);
    write_bytes(scalar->item_bytes);
  } else if (const int bytes = number_bytes(value)) {
    write_bytes(bytes);
  } else if (PyBytes_CheckExact(value)) {
    write_bytes(PyBytes_GET_SIZE(value));
  } else if (depth == 0 && (PyTuple_Check(value) || (PyList_Check(value) && starts_with_array(value)))) {
    for (PyObject* item : Items(value)) write_other(item, 1);
  } else if (value != Py_None) {
    writes_known_ = false;
  }
}

void Tally::write_outputs(const OpCall& call) {
  if (call.result != Py_None) {
    write(call.result);
    return;
  }
  call.for_each_argument([this](Role role, PyObject* value) {
    if (role == Role::kOut || role == Role::kInOut) write(value);
  });
}

void Tally::write_region(const Operand& region) {
  note_order(is_contiguous(region, Order::kRowMajor), is_contiguous(region, Order::kColumnMajor));
  write_bytes(distinct_bytes(region));
}

void Tally::set_matmul_shape(int64_t batch, int64_t m, int64_t n, int64_t k) {
  matmul_dims_ = {batch, m, n, k};
  description_.shape =
      batch == 1 ? Shape{&matmul_dims_[1], 3, Shape::kMnk} : Shape{matmul_dims_.data(), 4, Shape::kMnk};
  largest_elements_ = INT64_MAX;
}

}  // namespace opprof::arrays
