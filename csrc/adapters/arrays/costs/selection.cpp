#include "adapters/arrays/costs/selection.h"

#include <algorithm>
#include <utility>

namespace opprof::arrays {
namespace {

// How many of the array's axes an item of an index takes.
int axes_taken(PyObject* item) {
  if (item == Py_None || item == Py_Ellipsis) return 0;
  if (PySlice_Check(item) || PyLong_CheckExact(item)) return 1;
  const Dims dims(item);
  return dims.is_boolean() ? dims.rank() : 1;
}

}  // namespace

Selection::Selection(const Operand& array, PyObject* index)
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): an assigned object is always an array
    : address_(array.address), item_bytes_(array.item_bytes), rank_(array.rank) {
  if (index == nullptr || array.rank > kMaxRank) return;
  std::copy_n(array.dims, array.rank, dims_.begin());
  std::copy_n(array.strides, array.rank, strides_.begin());
  is_known_ = read(index);
  if (!is_known_) return;
  elements_ = region().elements();
  for (int axis = 0; axis < index_rank_; ++axis) elements_ *= index_dims_[static_cast<size_t>(axis)];
}

Operand Selection::region() const {
  return {address_, dims_.data(), strides_.data(), item_bytes_, rank_, false};
}

bool Selection::read(PyObject* index) {
  const Items items = Items::of_tuple_or_one(index);
  int spare_axes = rank_;
  for (PyObject* item : items) spare_axes -= axes_taken(item);
  if (spare_axes < 0) return false;

  return std::all_of(items.begin(), items.end(), [&](PyObject* item) {
    if (item == Py_Ellipsis) axis_ += static_cast<size_t>(std::exchange(spare_axes, 0));
    if (item == Py_Ellipsis || item == Py_None) return true;
    if (PySlice_Check(item)) return add_slice(item);
    const std::optional<int64_t> position = integer_of(item);
    return position ? add_integer(*position) : add_index_array(item);
  });
}

bool Selection::add_slice(PyObject* slice) {
  const auto& parts = *reinterpret_cast<PySliceObject*>(slice);
  for (PyObject* part : {parts.start, parts.stop, parts.step}) {
    if (part != Py_None && !integer_of(part)) return false;
  }
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice, &start, &stop, &step) != 0) {
    PyErr_Clear();
    return false;
  }
  dims_[axis_] = PySlice_AdjustIndices(dims_[axis_], &start, &stop, step);
  if (dims_[axis_] > 0) address_ += static_cast<uintptr_t>(start * strides_[axis_]);
  if (dims_[axis_] > 1) strides_[axis_] *= step;
  ++axis_;
  return true;
}

bool Selection::add_integer(int64_t position) {
  if (position < 0) position += dims_[axis_];
  if (position < 0 || position >= dims_[axis_]) return false;
  address_ += static_cast<uintptr_t>(position * strides_[axis_]);
  dims_[axis_++] = 1;
  return true;
}

bool Selection::add_index_array(PyObject* item) {
  const Dims dims(item);
  if (!dims.is_known()) return false;
  is_basic_ = false;
  if (!dims.is_boolean()) {
    for (int axis = 0; axis < dims.rank(); ++axis) broadcast(axis, dims[-1 - axis]);
    dims_[axis_++] = 1;
    return true;
  }
  has_mask_ = true;
  const std::optional<int64_t> count = count_true(item);
  if (!count) return false;
  broadcast(0, *count);
  for (int axis = 0; axis < dims.rank(); ++axis) dims_[axis_++] = 1;
  return true;
}

void Selection::broadcast(int axis_from_end, int64_t length) {
  int64_t& broadcast_length = index_dims_[static_cast<size_t>(axis_from_end)];
  if (axis_from_end == index_rank_) {
    ++index_rank_;
    broadcast_length = length;
  } else if (length != 1) {
    broadcast_length = length;
  }
}

}  // namespace opprof::arrays
