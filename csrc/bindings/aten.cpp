// The ATen cost models, for ops that are known only by a description.
#include <deque>

#include "bindings/bindings.h"
#include "core/records/key.h"
#include "costs/aten/models.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {
namespace {

using Lengths = std::vector<int64_t>;

constexpr double kMostBytes = 0x1p48;

struct AtenTensor {
  AtenTensor(Lengths lengths, int bytes_each, char kind, const std::optional<Lengths>& steps)
      : dims(std::move(lengths)), strides(dims.size()), item_bytes(bytes_each) {
    const size_t promotion = std::string_view("bifc").find(kind);
    if (promotion == std::string_view::npos || item_bytes < 1 || dims.size() > kMaxRank ||
        (steps && steps->size() != dims.size())) {
      throw py::value_error("not the description of a tensor");
    }
    items = static_cast<opprof_aten_items>(promotion);
    double row_bytes = item_bytes;
    for (size_t axis = dims.size(); axis-- > 0;) {
      const double stride = steps ? static_cast<double>((*steps)[axis]) * item_bytes : row_bytes;
      const double length = std::max(static_cast<double>(dims[axis]), 1.0);
      row_bytes *= length;
      if (dims[axis] < 0 || stride < 0 || std::max(row_bytes, stride * length) > kMostBytes) {
        throw py::value_error("a tensor's size is negative, or over 256 TiB");
      }
      strides[axis] = static_cast<int64_t>(stride);
    }
  }

  aten::Tensor at(uintptr_t address) const {
    const int rank = static_cast<int>(dims.size());
    const Operand operand{address, dims.data(), strides.data(), item_bytes, rank, false};
    const int64_t bytes = operand.elements() * item_bytes;
    const bool is_dense = distinct_bytes(operand) == bytes && extent_of(operand).bytes() == bytes;
    return {address,
            dims.data(),
            strides.data(),
            operand.elements(),
            rank,
            item_bytes,
            items,
            is_dense,
            is_contiguous(operand, Order::kRowMajor)};
  }

  Lengths dims;
  Lengths strides;
  int item_bytes;
  opprof_aten_items items;
};

// Holds what the values point to. No two tensors overlap.
class Values {
 public:
  explicit Values(const py::list& objects) {
    for (const py::handle object : objects) values_.push_back(value_of(object));
  }

  const aten::Value* data() const { return values_.data(); }
  size_t size() const { return values_.size(); }

 private:
  aten::Value value_of(py::handle object) {
    const auto number = [&](opprof_aten_kind kind) {
      return aten::Value{kind, 0, nullptr, nullptr, object.cast<double>()};
    };
    if (object.is_none()) return {OPPROF_ATEN_NONE, 0, nullptr, nullptr, 0};
    if (py::isinstance<py::bool_>(object)) return number(OPPROF_ATEN_BOOL);
    if (py::isinstance<py::int_>(object)) return number(OPPROF_ATEN_INT);
    if (py::isinstance<py::float_>(object)) return number(OPPROF_ATEN_FLOAT);
    if (py::isinstance<AtenTensor>(object)) return tensors_of(OPPROF_ATEN_TENSOR, py::make_tuple(object));
    if (!py::isinstance<py::list>(object)) return {};
    const py::tuple items(py::reinterpret_borrow<py::list>(object));
    if (std::all_of(items.begin(), items.end(), [](py::handle item) { return PyLong_Check(item.ptr()); })) {
      const Lengths& ints = ints_.emplace_back(items.cast<Lengths>());
      return {OPPROF_ATEN_INTS, static_cast<uint32_t>(ints.size()), nullptr, ints.data(), 0};
    }
    return tensors_of(OPPROF_ATEN_TENSORS, items);
  }

  aten::Value tensors_of(opprof_aten_kind kind, const py::tuple& items) {
    std::vector<aten::Tensor>& tensors = tensors_.emplace_back();
    for (const py::handle item : items) {
      if (!item.is_none() && !py::isinstance<AtenTensor>(item)) return {};
      tensors.push_back(item.is_none() ? aten::Tensor{} : item.cast<const AtenTensor&>().at(next_address_));
      next_address_ = extent_of(aten::operand_of(tensors.back())).bytes() + next_address_;
    }
    return {kind, static_cast<uint32_t>(tensors.size()), tensors.data(), nullptr, 0};
  }

  std::vector<aten::Value> values_;
  std::deque<Lengths> ints_;
  std::deque<std::vector<aten::Tensor>> tensors_;
  uintptr_t next_address_ = 0;
};

// The keys are those of a record, and what is unknown is left out.
py::dict cost_of(const std::string& name, const py::list& arguments) {
  const Values values(arguments);
  opprof_aten_cost cost{};
  aten::estimate(aten::find_model(name), {values.data(), values.size(), nullptr, 0}, cost);
  py::dict fields;
  if (cost.bytes_in >= 0) fields["bytes_in"] = cost.bytes_in;
  if (cost.bytes_out >= 0) fields["bytes_out"] = cost.bytes_out;
  if (cost.flops >= 0) fields["flops"] = cost.flops;
  if (cost.rank < 0) return fields;
  fields["shape"] = Lengths(cost.dims, cost.dims + cost.rank);
  fields["layout"] = cost.is_strided ? "strided" : "contiguous";
  if (const char* kind = Shape::name_of(static_cast<uint8_t>(cost.shape_kind))) fields["shape_kind"] = kind;
  return fields;
}

}  // namespace

void bind_aten(py::module_& module) {
  py::class_<AtenTensor>(module, "AtenTensor")
      .def(py::init<Lengths, int, char, std::optional<Lengths>>(), "dims"_a, "item_bytes"_a, "kind"_a,
           "strides"_a = py::none());
  module.def(
      "aten_has_model", [](const std::string& name) { return aten::find_model(name) != nullptr; }, "name"_a);
  module.def(
      "aten_cost",
      [](const std::string& name, const py::typing::List<py::object>& arguments) {
        return py::typing::Dict<py::str, py::object>(cost_of(name, arguments));
      },
      "name"_a, "arguments"_a);
}

}  // namespace opprof
