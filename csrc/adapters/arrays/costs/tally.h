#pragma once

#include <array>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/values.h"
#include "core/call/call.h"

namespace opprof::arrays {

// Adds up what a call reads and writes, and with it the call's dtypes, layout and shape.
// Nothing here runs Python code or keeps a reference.
class Tally {
 public:
  explicit Tally(Description& description) : description_(description) {}

  // Counts an array towards the dtypes and the shape, but moves none of it.
  void note(const Array& array) {
    description_.dtypes.add(dtype_of(*array.descr));
    is_numeric_ = is_numeric_ && is_arithmetic(*array.descr);
    const int64_t elements = array.elements();
    if (elements > largest_elements_) {
      largest_elements_ = elements;
      description_.shape = {array.dims, array.rank};
    }
  }

  void note_order(bool is_row_major, bool is_column_major) {
    has_order_ = true;
    all_are_row_major_ &= is_row_major;
    all_are_column_major_ &= is_column_major;
    each_is_contiguous_ &= is_row_major || is_column_major;
  }

  void note_order(const Array& array) { note_order(array.is_row_major, array.is_column_major); }

  // Notes every array among the arguments.
  void note_arguments(const OpCall& call);

  // An array, a number, or lists of them.
  void read(PyObject* value) {
    if (Py_IS_TYPE(value, np.array_type)) {
      touch(array_of(*reinterpret_cast<Ndarray*>(value)), reads_);
    } else if (!PyFloat_CheckExact(value) && !PyLong_CheckExact(value)) {
      read_other(value, 0);
    }
  }

  void write(PyObject* value) {
    if (Py_IS_TYPE(value, np.array_type)) {
      touch(array_of(*reinterpret_cast<Ndarray*>(value)), writes_);
    } else {
      write_other(value, 0);
    }
  }

  // Every argument that is read whole.
  void read_inputs(const OpCall& call) {
    call.for_each_argument([this](Role role, PyObject* value) {
      if (role == Role::kIn || role == Role::kInOut) read(value);
    });
  }

  // The result or, if there is none, every argument that is written whole.
  void write_outputs(const OpCall& call);

  void read_bytes(int64_t bytes) { reads_.add_bytes(bytes); }
  void write_bytes(int64_t bytes) { writes_.add_bytes(bytes); }
  void write_region(const Operand& region);
  void set_reads_unknown() { reads_known_ = false; }
  void set_writes_unknown() { writes_known_ = false; }
  void set_bytes_unknown() { reads_known_ = writes_known_ = false; }
  bool reads_are_known() const { return reads_known_; }

  // From here on, at most `elements` of each array are read or written.
  void limit_elements(int64_t elements) { most_elements_ = elements; }

  // Whether `array` shares memory with what has been read.
  bool has_read_from(const Array& array) const { return reads_.meets(extent_of(array)); }
  void forget_reads() { reads_ = Footprint(); }

  void set_flops(double flops) { description_.cost.flops = flops; }
  void set_matmul_shape(int64_t batch, int64_t m, int64_t n, int64_t k);

  // A shared model must say so if its answer rests on more than an OperandHash covers, such as a mask's
  // values.
  void depend_on_values() { depends_on_values_ = true; }
  bool depends_on_values() const { return depends_on_values_; }

  // BLAS and LAPACK take either order at no cost.
  void allow_mixed_orders() { allows_mixed_orders_ = true; }

  // The description then points into this tally.
  void finish() {
    Cost& cost = description_.cost;
    cost.bytes_in = reads_known_ ? reads_.bytes() : Cost::kUnknown;
    cost.bytes_out = writes_known_ ? writes_.bytes() : Cost::kUnknown;
    if (!is_numeric_ && cost.flops > 0) cost.flops = Cost::kUnknown;
    if (!has_order_) return;
    const bool is_contiguous =
        allows_mixed_orders_ ? each_is_contiguous_ : all_are_row_major_ || all_are_column_major_;
    description_.layout = is_contiguous ? Layout::kContiguous : Layout::kStrided;
  }

 private:
  static bool is_arithmetic(const Descr& descr) {
    return is_numeric_kind(descr.kind) || descr.kind == 'm' || descr.kind == 'M';
  }

  void touch(const Array& array, Footprint& footprint) {
    note(array);
    note_order(array);
    const int64_t bytes_before = footprint.bytes();
    footprint.add(array);
    if (most_elements_ < 0) return;
    const int64_t excess = footprint.bytes() - bytes_before - (most_elements_ * array.item_bytes);
    if (excess > 0) footprint.add_bytes(-excess);
  }

  void read_other(PyObject* value, int depth);
  void write_other(PyObject* value, int depth);

  Description& description_;
  Footprint reads_;
  Footprint writes_;
  std::array<int64_t, 4> matmul_dims_;
  int64_t largest_elements_ = -1;
  int64_t most_elements_ = -1;
  int values_left_ = 1'000'000;  // lists may hold themselves
  bool all_are_row_major_ = true;
  bool all_are_column_major_ = true;
  bool has_order_ = false;
  bool each_is_contiguous_ = true;
  bool allows_mixed_orders_ = false;
  bool depends_on_values_ = false;
  bool is_numeric_ = true;
  bool reads_known_ = true;
  bool writes_known_ = true;
};

}  // namespace opprof::arrays
