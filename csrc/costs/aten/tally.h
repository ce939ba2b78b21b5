// What an ATen cost model reads its call from, and adds its figures to.
#pragma once

#include <cmath>
#include <exception>
#include <limits>

#include "costs/operand.h"
#include "opprof_aten.h"

namespace opprof::aten {

using Tensor = opprof_aten_tensor;
using Value = opprof_aten_value;

// Figures are doubles, so that whatever is computed from an unknown is unknown.
constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr double kIndexBytes = 8;

// The arguments are not those that the model is written for.
struct Unfit : std::exception {};

inline Operand operand_of(const Tensor& tensor) {
  return {tensor.address, tensor.dims, tensor.strides, tensor.item_bytes, tensor.rank, tensor.is_dense};
}
inline double elements(const Tensor& tensor) { return static_cast<double>(tensor.elements); }
inline double bytes(const Tensor& tensor) { return elements(tensor) * tensor.item_bytes; }
inline double distinct_bytes(const Tensor& tensor) {
  return static_cast<double>(opprof::distinct_bytes(operand_of(tensor)));
}

// A negative axis counts from the end. A tensor of rank 0 has one axis, of length 1.
inline double length(const Tensor& tensor, double axis) {
  if (std::isnan(axis)) return kUnknown;
  const int rank = std::max(tensor.rank, 1);
  if (axis < -rank || axis >= rank) throw Unfit();
  return tensor.rank == 0 ? 1 : static_cast<double>(tensor.dims[(static_cast<int>(axis) + rank) % rank]);
}

// The product of the lengths of the axes from `first` up to `last`.
inline double volume(const Tensor& tensor, int first, int last) {
  double product = 1;
  for (int axis = first; axis < last; ++axis) product *= length(tensor, axis);
  return product;
}

inline double ratio(double whole, double part) { return part == 0 ? 0 : whole / part; }

template <class Visit>
void for_each_tensor(const Value& value, const Visit& visit) {
  if (value.kind != OPPROF_ATEN_TENSOR && value.kind != OPPROF_ATEN_TENSORS) return;
  for (uint32_t at = 0; at < value.count; ++at) {
    if (value.tensors[at].item_bytes > 0) visit(value.tensors[at]);
  }
}

template <class Visit>
void for_each_tensor(const Value* values, size_t count, const Visit& visit) {
  for (size_t at = 0; at < count; ++at) for_each_tensor(values[at], visit);
}

class Tally {
 public:
  Tally(const opprof_aten_call& call, bool is_in_place) : call_(call), is_in_place_(is_in_place) {}

  size_t count() const { return call_.argument_count; }
  bool is_in_place() const { return is_in_place_; }
  const Value& operator[](size_t at) const { return at < count() ? call_.arguments[at] : kMissing; }
  bool has_tensor(size_t at) const { return (*this)[at].kind == OPPROF_ATEN_TENSOR; }

  const Tensor& tensor(size_t at) const {
    if (!has_tensor(at)) throw Unfit();
    return *(*this)[at].tensors;
  }

  double number(size_t at) const {
    const opprof_aten_kind kind = (*this)[at].kind;
    const bool is_number = kind == OPPROF_ATEN_BOOL || kind == OPPROF_ATEN_INT || kind == OPPROF_ATEN_FLOAT;
    return is_number ? (*this)[at].number : kUnknown;
  }

  // An item of a list of integers. As in ATen, a list of one stands for as many as are needed.
  double item(size_t at, size_t index) const {
    const Value& list = (*this)[at];
    if (list.kind != OPPROF_ATEN_INTS || (index >= list.count && list.count != 1)) return kUnknown;
    return static_cast<double>(list.ints[list.count == 1 ? 0 : index]);
  }

  double product(size_t at) const {
    double product = (*this)[at].kind == OPPROF_ATEN_INTS ? 1 : kUnknown;
    for (size_t index = 0; index < (*this)[at].count; ++index) product *= item(at, index);
    return product;
  }

  // The size of the dtype that an argument names, or `otherwise` if it is None.
  double dtype_bytes(size_t at, double otherwise) const;

  // The elements of the first result, or `inferred` if the results are not known.
  double result_elements(double inferred) const {
    const bool is_known =
        call_.results != nullptr && call_.result_count > 0 && call_.results[0].kind == OPPROF_ATEN_TENSOR;
    return is_known ? elements(*call_.results[0].tensors) : inferred;
  }

  void read(const Tensor& tensor) { reads_.add(operand_of(tensor)); }
  void read_bytes(double bytes) { other_bytes_in_ += bytes; }

  // Reads every tensor in the arguments from `first` up to `last`.
  void read_arguments(size_t first, size_t last) {
    for (size_t at = first; at < std::min(last, count()); ++at) {
      for_each_tensor(call_.arguments[at], [this](const Tensor& tensor) { read(tensor); });
    }
  }

  void write_bytes(double bytes) { bytes_out_ += bytes; }

  // Writes the whole of every result. `inferred_bytes` counts only if the results are not known.
  void write_results(double inferred_bytes) {
    if (is_in_place_) {
      write_argument(0);
    } else if (call_.results == nullptr) {
      write_bytes(inferred_bytes);
    } else {
      for (size_t at = 0; at < call_.result_count; ++at) write(call_.results[at]);
    }
  }
  void write_argument(size_t at) { write((*this)[at]); }

  void compute(double flops) { flops_ += flops; }

  double bytes_in() const { return static_cast<double>(reads_.bytes()) + other_bytes_in_; }
  double bytes_out() const { return bytes_out_; }
  double flops() const { return flops_; }
  const opprof_aten_call& call() const { return call_; }

  // Adds sizes to a shape that says more than that of the largest operand.
  void add_to_shape(opprof_shape_kind kind, std::initializer_list<double> sizes) {
    shape_kind = kind;
    for (const double size : sizes) {
      if (shape_rank == shape.size()) throw Unfit();
      shape[shape_rank++] = size;
    }
  }
  void add_to_shape(opprof_shape_kind kind, const Tensor& tensor) {
    for (int axis = 0; axis < tensor.rank; ++axis) add_to_shape(kind, {length(tensor, axis)});
  }
  void set_product_shape(double batch, double m, double n, double k) {
    if (batch != 1) add_to_shape(OPPROF_SHAPE_MNK, {batch});
    add_to_shape(OPPROF_SHAPE_MNK, {m, n, k});
  }

  // The first result, which a model of packed weights cannot do without.
  const Tensor& result() const {
    if (call_.result_count == 0 || call_.results[0].kind != OPPROF_ATEN_TENSOR) throw Unfit();
    return *call_.results[0].tensors;
  }

  opprof_shape_kind shape_kind = OPPROF_SHAPE_PLAIN;
  std::array<double, std::extent_v<decltype(opprof_aten_cost::sizes)>> shape{};
  size_t shape_rank = 0;
  // Whether a dense operand suits the op in any order of its axes.
  bool takes_any_order = false;

 private:
  static constexpr Value kMissing{OPPROF_ATEN_UNKNOWN, 0, nullptr, nullptr, 0};

  void write(const Value& value) {
    for_each_tensor(value, [this](const Tensor& tensor) {
      bytes_out_ += tensor.is_dense ? bytes(tensor) : distinct_bytes(tensor);
    });
  }

  const opprof_aten_call& call_;
  bool is_in_place_;
  Footprint reads_;
  double other_bytes_in_ = 0;
  double bytes_out_ = 0;
  double flops_ = 0;
};

inline double Tally::dtype_bytes(size_t at, double otherwise) const {
  // By the numbers of c10::ScalarType, which saved models fix for good.
  static constexpr std::array<double, 16> kBytes{1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2};
  if ((*this)[at].kind == OPPROF_ATEN_NONE) return otherwise;
  const double code = number(at);
  return code >= 0 && code < kBytes.size() ? kBytes[static_cast<size_t>(code)] : kUnknown;
}

}  // namespace opprof::aten
