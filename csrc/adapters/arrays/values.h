// Reading an op's arguments without running any Python code.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "adapters/arrays/array.h"
#include "adapters/cpython/invocation.h"

namespace opprof::arrays {

inline bool is_sequence(PyObject* value) { return PyTuple_Check(value) || PyList_Check(value); }

// Empty unless it is a `str` of ASCII. `text` may be null.
inline std::string_view ascii_of(PyObject* text) {
  if (text == nullptr || !PyUnicode_Check(text) || !PyUnicode_IS_ASCII(text)) return {};
  return {static_cast<const char*>(PyUnicode_DATA(text)), static_cast<size_t>(PyUnicode_GET_LENGTH(text))};
}

// The items of a list or tuple.
class Items {
 public:
  explicit Items(PyObject* sequence)
      : begin_(PySequence_Fast_ITEMS(sequence)),
        size_(static_cast<size_t>(PySequence_Fast_GET_SIZE(sequence))) {}
  Items(PyObject* const* begin, size_t size) : begin_(begin), size_(size) {}

  // A tuple's items, or else the value alone, as NumPy reads an index or `out`.
  static Items of_tuple_or_one(PyObject* const& value) {
    return PyTuple_Check(value) ? Items(value) : Items(&value, 1);
  }

  PyObject* const* begin() const { return begin_; }
  PyObject* const* end() const { return begin_ + size_; }
  size_t size() const { return size_; }

 private:
  PyObject* const* begin_;
  size_t size_;
};

// The size of a Python or NumPy number in an array; 0 for anything else.
int number_bytes(PyObject* value);

// A Python or NumPy integer that is not a bool. `value` may be null.
std::optional<int64_t> integer_of(PyObject* value);

// The value of a Python number, or of a NumPy integer or float64. `value` may be null.
inline std::optional<double> number_of(PyObject* value) {
  if (value != nullptr && PyFloat_Check(value)) return PyFloat_AS_DOUBLE(value);
  if (value == Py_True || value == Py_False) return value == Py_True ? 1 : 0;
  const std::optional<int64_t> whole = integer_of(value);
  return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
}

// Item `at` of a list of integers, or of a vector of 32- or 64-bit ones. It must be there.
std::optional<int64_t> integer_in(PyObject* integers, int64_t at);

// The shape of an array, a number, or nested lists of them as their first items suggest.
class Dims {
 public:
  // `value` may be null.
  explicit Dims(PyObject* value);

  bool is_known() const { return leaf_bytes_ > 0; }
  int rank() const { return rank_; }
  int64_t leaf_bytes() const { return leaf_bytes_; }
  bool is_boolean() const { return is_boolean_; }
  int64_t elements() const;

  // A negative axis counts from the end. Axes that are not there have length 1.
  int64_t operator[](int64_t axis) const;

 private:
  std::array<int64_t, kMaxRank> dims_;
  int rank_ = 0;
  int64_t leaf_bytes_ = 0;
  bool is_boolean_ = false;
};

// How many elements of a boolean array, or of nested lists of bools, are true.
std::optional<int64_t> count_true(PyObject* mask);

// False if it cannot be told.
bool is_all_finite(const Array& array);

// Whether an argument, or one of the first items of one, is an array on a device.
bool has_device_argument(const python::Invocation& invocation);

}  // namespace opprof::arrays
