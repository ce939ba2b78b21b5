#include "adapters/compiled/operands.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "adapters/arrays/array.h"
#include "adapters/compiled/arguments.h"
#include "adapters/compiled/callable.h"

namespace opprof::compiled {
namespace {

using python::Ref;

constexpr int kDeepestContainer = 4;

PyObject* override_check = nullptr;

// From a format of the `struct` module.
std::string dtype_of_buffer(const Py_buffer& view) {
  const std::string_view format = view.format != nullptr ? view.format : "B";
  const std::string bits = std::to_string(view.itemsize * 8);
  const auto is_among = [&](const char* codes) { return format.find_first_of(codes) == format.size() - 1; };
  if (format.empty() || format.size() > 3) return "void";
  if (format.find('Z') != std::string_view::npos) return "complex" + bits;
  if (is_among("efdg")) return "float" + bits;
  if (is_among("bhilqn")) return "int" + bits;
  if (is_among("BHILQN")) return "uint" + bits;
  return is_among("?") ? "bool" : "void";
}

struct TensorDtype {
  DtypeId id;
  int64_t item_bytes;
};

// Libraries have one object for each dtype. They are kept, so that an address cannot come to mean another.
std::optional<TensorDtype> dtype_of_tensor(PyObject* dtype, Interruption& interruption) {
  constexpr size_t kMostDtypes = 256;
  static auto& known = *new std::unordered_map<PyObject*, TensorDtype>;
  if (const auto found = known.find(dtype); found != known.end()) return found->second;
  const Ref size = interruption.check(PyObject_GetAttrString(dtype, "itemsize"));
  const Ref text = size && PyLong_CheckExact(size.get()) ? interruption.check(PyObject_Str(dtype)) : Ref();
  const std::string_view name = ascii_of(text.get());
  if (name.empty()) return std::nullopt;
  const TensorDtype made{Session::instance().intern_dtype(std::string(name.substr(name.rfind('.') + 1))),
                         PyLong_AsLongLong(size.get())};
  if (known.size() < kMostDtypes) known.emplace(Py_NewRef(dtype), made);
  return made;
}

}  // namespace

void set_override_check(PyObject* check) { Py_XSETREF(override_check, Py_NewRef(check)); }

bool is_overridden(PyObject* value) {
  if (override_check == nullptr) return true;
  const Ref answer(PyObject_CallOneArg(override_check, value != nullptr ? value : Py_None));
  if (!answer) PyErr_Clear();
  return answer.get() != Py_False;
}

void Operands::describe(const python::Invocation& invocation, PyObject* result, Description& description) {
  Side inputs;
  if (invocation.self != nullptr) add(invocation.self, inputs, 0);
  for (size_t at = 0; at < invocation.count(); ++at) add(invocation.args[at], inputs, kDeepestContainer);
  invocation.for_each_keyword(
      [&](PyObject* /*name*/, PyObject* value) { add(value, inputs, kDeepestContainer); });
  // A constructor that failed may have left its object unfit to be asked anything.
  if (result == nullptr) inputs.tensors.clear();
  const int64_t bytes_in = finish(inputs);
  Side outputs;
  if (result != nullptr) add(result, outputs, kDeepestContainer);
  const int64_t bytes_out = finish(outputs);
  // With no array in sight, the call has worked on memory that we know nothing of.
  if (rank_ < 0) return;
  description.dtypes = dtypes_;
  description.layout = layout_;
  description.shape = {dims_.data(), rank_};
  if (result != nullptr) description.cost = {bytes_in, bytes_out, Cost::kUnknown};
}

int64_t Operands::finish(Side& side) {
  for (const Ref& tensor : side.tensors) side.is_known = side.is_known && add_tensor(tensor.get(), side);
  return side.is_known ? side.footprint.bytes() : Cost::kUnknown;
}

void Operands::add(PyObject* value, Side& side, int depth_left) {
  const ValueKind kind = kind_of(value);
  if (kind == kNdarray) {
    const arrays::Array array = arrays::array_of(*reinterpret_cast<arrays::Ndarray*>(value));
    note(arrays::dtype_of(*array.descr), array.dims, array.rank);
    layout_ = array.is_dense && layout_ != Layout::kStrided ? Layout::kContiguous : Layout::kStrided;
    side.footprint.add(array);
  } else if (kind == kBuffer) {
    add_buffer(value, side);
  } else if (kind == kUsersTensor) {
    side.is_known = false;
  } else if (kind == kTensor) {
    const auto recent =
        side.tensors.end() - std::min<ptrdiff_t>(8, static_cast<ptrdiff_t>(side.tensors.size()));
    if (std::none_of(recent, side.tensors.end(), [&](const Ref& held) { return held.get() == value; })) {
      side.tensors.push_back(Ref::share(value));
    }
  } else if (kind == kContainer && depth_left > 0 && (kinds_in_container(value) & kAnyArray) != 0) {
    // Containers may hold themselves.
    for_each_item(value, values_left_, [&](PyObject* item) {
      if (--values_left_ > 0) add(item, side, depth_left - 1);
    });
    side.is_known = side.is_known && values_left_ > 0;
  }
}

void Operands::add_buffer(PyObject* value, Side& side) {
  Py_buffer view;
  if (PyObject_GetBuffer(value, &view, PyBUF_FULL_RO) != 0) {
    PyErr_Clear();
    side.is_known = false;
    return;
  }
  std::array<int64_t, kMaxRank> dims{};
  const int rank = view.shape != nullptr ? std::min(view.ndim, kMaxRank) : 0;
  std::copy_n(view.shape, rank, dims.begin());
  side.footprint.add_bytes(view.len);
  const std::string dtype = dtype_of_buffer(view);
  PyBuffer_Release(&view);
  note(Session::instance().intern_dtype(dtype), dims.data(), rank);
}

bool Operands::add_tensor(PyObject* value, Side& side) {
  static PyObject* const shape_name = PyUnicode_InternFromString("shape");
  static PyObject* const dtype_name = PyUnicode_InternFromString("dtype");
  static PyObject* const override_name = PyUnicode_InternFromString("__torch_function__");
  // The user's override would see us read the shape.
  if (_PyType_Lookup(Py_TYPE(value), override_name) != nullptr && is_overridden(value)) return false;
  const Ref shape = interruption_.check(PyObject_GetAttr(value, shape_name));
  if (!shape || !PyTuple_Check(shape.get()) || PyTuple_GET_SIZE(shape.get()) > kMaxRank) return false;
  const Ref dtype_object = interruption_.check(PyObject_GetAttr(value, dtype_name));
  const auto dtype = dtype_object ? dtype_of_tensor(dtype_object.get(), interruption_) : std::nullopt;
  if (!dtype) return false;
  std::array<int64_t, kMaxRank> dims;
  const auto rank = static_cast<int>(PyTuple_GET_SIZE(shape.get()));
  int64_t bytes = dtype->item_bytes;
  for (int axis = 0; axis < rank; ++axis) {
    PyObject* const length = PyTuple_GET_ITEM(shape.get(), axis);
    int overflow = 0;
    dims[axis] = PyLong_CheckExact(length) ? PyLong_AsLongLongAndOverflow(length, &overflow) : -1;
    if (dims[axis] < 0 || __builtin_mul_overflow(bytes, dims[axis], &bytes)) return false;
  }
  note(dtype->id, dims.data(), rank);
  side.footprint.add_bytes(bytes);
  return true;
}

void Operands::note(DtypeId dtype, const int64_t* dims, int rank) {
  dtypes_.add(dtype);
  const int64_t elements = Operand{0, dims, nullptr, 0, rank, false}.elements();
  if (elements <= most_elements_) return;
  most_elements_ = elements;
  rank_ = rank;
  std::copy_n(dims, rank, dims_.begin());
}

}  // namespace opprof::compiled
