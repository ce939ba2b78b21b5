#include "adapters/arrays/values.h"

#include <cmath>
#include <cstring>

namespace opprof::arrays {
namespace {

// Calls `visit(start, length, stride)` for each innermost row.
template <class Visit>
void for_each_row(const Array& array, const char* start, int axis, const Visit& visit) {
  if (array.is_dense) {
    visit(start, array.elements(), array.item_bytes);
  } else if (axis + 1 == array.rank) {
    visit(start, array.dims[axis], array.strides[axis]);
  } else {
    for (int64_t at = 0; at < array.dims[axis]; ++at) {
      for_each_row(array, start + (at * array.strides[axis]), axis + 1, visit);
    }
  }
}

int64_t count_nonzero_bytes(const char* start, int64_t length, int64_t stride) {
  int64_t count = 0;
  int64_t at = 0;
  // Counting a block in one byte lets the compiler use a whole vector register.
  constexpr int64_t kBlock = 240;
  for (; stride == 1 && at + kBlock <= length; at += kBlock) {
    uint8_t in_block = 0;
    for (int64_t step = 0; step < kBlock; ++step) in_block += start[at + step] != 0 ? 1 : 0;
    count += in_block;
  }
  for (; at < length; ++at) count += start[at * stride] != 0 ? 1 : 0;
  return count;
}

std::optional<int64_t> count_true_within(PyObject* mask, int depth_left) {
  if (const auto array = as_array(mask)) {
    if (array->descr->kind != 'b' || array->is_on_device) return std::nullopt;
    int64_t count = 0;
    for_each_row(*array, array->data(), 0, [&](const char* start, int64_t length, int64_t stride) {
      count += count_nonzero_bytes(start, length, stride);
    });
    return count;
  }
  if (PyBool_Check(mask) || Py_IS_TYPE(mask, np.scalars[0].type)) return PyObject_IsTrue(mask);
  if (!is_sequence(mask) || depth_left == 0) return std::nullopt;
  int64_t count = 0;
  for (PyObject* item : Items(mask)) {
    const std::optional<int64_t> in_item = count_true_within(item, depth_left - 1);
    if (!in_item) return std::nullopt;
    count += *in_item;
  }
  return count;
}

template <class Real>
bool is_all_finite_as(const Array& array, int parts) {
  bool finite = true;
  for_each_row(array, array.data(), 0, [&](const char* start, int64_t length, int64_t stride) {
    for (int64_t at = 0; at < length; ++at) {
      std::array<Real, 2> element{};
      std::memcpy(element.data(), start + (at * stride), sizeof(Real) * static_cast<size_t>(parts));
      finite = finite && std::isfinite(element[0]) && std::isfinite(element[1]);
    }
  });
  return finite;
}

}  // namespace

int number_bytes(PyObject* value) {
  if (PyFloat_CheckExact(value) || PyLong_CheckExact(value)) return 8;
  if (PyBool_Check(value)) return 1;
  if (PyComplex_CheckExact(value)) return 16;
  const ScalarType* scalar = scalar_type_of(value);
  return scalar != nullptr && is_numeric_kind(scalar->kind) ? scalar->item_bytes : 0;
}

std::optional<int64_t> integer_of(PyObject* value) {
  if (value == nullptr) return std::nullopt;
  if (!PyLong_CheckExact(value)) {
    const ScalarType* scalar = scalar_type_of(value);
    if (scalar == nullptr || (scalar->kind != 'i' && scalar->kind != 'u')) return std::nullopt;
  }
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
  return overflow == 0 ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> integer_in(PyObject* integers, int64_t at) {
  if (is_sequence(integers)) return integer_of(Items(integers).begin()[at]);
  const auto array = as_array(integers);
  if (!array || array->rank != 1 || array->descr->byte_order != '=' ||
      (array->descr->kind != 'i' && array->descr->kind != 'u')) {
    return std::nullopt;
  }
  const auto read_as = [&](auto integer) {
    std::memcpy(&integer, array->data() + (at * array->strides[0]), sizeof(integer));
    return std::optional<int64_t>(integer);
  };
  switch (array->item_bytes) {
    case sizeof(int32_t): return read_as(int32_t{});
    case sizeof(int64_t): return read_as(int64_t{});
    default: return std::nullopt;
  }
}

Dims::Dims(PyObject* value) {
  while (value != nullptr && is_sequence(value) && rank_ < kMaxRank) {
    const Items items(value);
    dims_[static_cast<size_t>(rank_++)] = static_cast<int64_t>(items.size());
    if (items.size() == 0) {
      leaf_bytes_ = 8;
      return;
    }
    value = *items.begin();
  }
  if (value == nullptr) return;
  if (const auto array = as_array(value)) {
    if (rank_ + array->rank > kMaxRank) return;
    for (int axis = 0; axis < array->rank; ++axis) dims_[static_cast<size_t>(rank_++)] = array->dims[axis];
    leaf_bytes_ = array->item_bytes;
    is_boolean_ = array->descr->kind == 'b';
  } else {
    leaf_bytes_ = number_bytes(value);
    is_boolean_ = PyBool_Check(value) || Py_IS_TYPE(value, np.scalars[0].type);
  }
}

int64_t Dims::elements() const {
  uint64_t count = 1;
  for (int axis = 0; axis < rank_; ++axis) count *= static_cast<uint64_t>((*this)[axis]);
  return static_cast<int64_t>(count);
}

int64_t Dims::operator[](int64_t axis) const {
  if (axis < 0) axis += rank_;
  return axis >= 0 && axis < rank_ ? dims_[static_cast<size_t>(axis)] : 1;
}

std::optional<int64_t> count_true(PyObject* mask) { return count_true_within(mask, kMaxRank); }

bool has_device_argument(const python::Invocation& invocation) {
  if (other_array_types.empty()) return false;
  constexpr size_t kMostItems = 32;
  bool found = false;
  const auto look_at = [&](PyObject* value) {
    const Items items = is_sequence(value) ? Items(value) : Items(&value, 1);
    for (PyObject* item : Items(items.begin(), std::min(items.size(), kMostItems))) {
      const auto array = as_array(item);
      found = found || (array && array->is_on_device);
    }
  };
  for (size_t at = 0; at < invocation.positional_count(); ++at) look_at(invocation.positional(at));
  invocation.for_each_keyword([&](PyObject* /*name*/, PyObject* value) { look_at(value); });
  return found;
}

bool is_all_finite(const Array& array) {
  const char kind = array.descr->kind;
  if (kind != 'f' && kind != 'c') return true;
  if (array.descr->byte_order != '=' || array.is_on_device) return false;
  const int parts = kind == 'c' ? 2 : 1;
  switch (array.item_bytes / parts) {
    case sizeof(float): return is_all_finite_as<float>(array, parts);
    case sizeof(double): return is_all_finite_as<double>(array, parts);
    default: return false;
  }
}

}  // namespace opprof::arrays
