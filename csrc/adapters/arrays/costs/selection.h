#pragma once

#include <array>

#include "adapters/arrays/values.h"

namespace opprof::arrays {

// The part of an array that an index names, worked out without indexing it.
class Selection {
 public:
  Selection(const Operand& array, PyObject* index);

  // False for an index that is wrong, names a field, or would run the user's code.
  bool is_known() const { return is_known_; }

  // Whether it has only integers, slices, `None` and `...`.
  bool is_basic() const { return is_basic_; }

  bool has_mask() const { return has_mask_; }

  // An element that an index array names twice counts twice.
  int64_t elements() const { return elements_; }

  // For a basic index: the elements, with an axis of length 1 for each integer.
  Operand region() const;

 private:
  bool read(PyObject* index);
  bool add_slice(PyObject* slice);
  bool add_integer(int64_t position);
  bool add_index_array(PyObject* item);
  void broadcast(int axis_from_end, int64_t length);

  uintptr_t address_;
  int64_t item_bytes_;
  int rank_;
  std::array<int64_t, kMaxRank> dims_;
  std::array<int64_t, kMaxRank> strides_;
  std::array<int64_t, kMaxRank> index_dims_;  // of the index arrays broadcast together, last axis first
  int index_rank_ = 0;
  size_t axis_ = 0;
  int64_t elements_ = 0;
  bool is_basic_ = true;
  bool has_mask_ = false;
  bool is_known_ = false;
};

}  // namespace opprof::arrays
