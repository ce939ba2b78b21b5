// An array of any library, as the cost models and reruns see it. Its dtype is one of NumPy's, which the
// other libraries use too.
#pragma once

#include <optional>
#include <vector>

#include "adapters/arrays/numpy_abi.h"
#include "costs/operand.h"

namespace opprof::arrays {

// It borrows from the Python object that it describes.
struct Array : Operand {
  Descr* descr;
  bool is_row_major;
  bool is_column_major;
  bool owns_data;
  bool is_writeable;
  bool is_on_device;  // the host must then not read its data

  const char* data() const { return reinterpret_cast<const char*>(address); }  // NOLINT(*-no-int-to-ptr)
};

inline Array array_of(const Ndarray& array) {
  const auto has = [&](unsigned flags) { return (array.flags & flags) != 0; };
  return {{reinterpret_cast<uintptr_t>(array.data), array.dims, array.strides, item_bytes(*array.descr),
           array.rank, has(Ndarray::kRowMajor | Ndarray::kColumnMajor)},
          array.descr,
          has(Ndarray::kRowMajor),
          has(Ndarray::kColumnMajor),
          has(Ndarray::kOwnsData),
          has(Ndarray::kWriteable),
          false};
}

// Describes an instance of its type without running Python code. It may give nothing.
using ArrayReader = std::optional<Array> (*)(PyObject* object);

// The array types besides NumPy's. Never destroyed: an op may still run as the process exits.
inline auto& other_array_types = *new std::vector<std::pair<PyTypeObject*, ArrayReader>>;

// From now on the models take instances of `type`, which must live for good, as arrays.
inline void add_array_type(PyTypeObject* type, ArrayReader read) {
  const std::pair entry(type, read);
  auto& known = other_array_types;
  if (std::find(known.begin(), known.end(), entry) == known.end()) known.push_back(entry);
}

// Instances of subclasses count.
inline std::optional<Array> as_array(PyObject* object) {
  if (PyObject_TypeCheck(object, np.array_type)) return array_of(*reinterpret_cast<Ndarray*>(object));
  for (const auto& [type, read] : other_array_types) {
    if (PyObject_TypeCheck(object, type)) return read(object);
  }
  return std::nullopt;
}

}  // namespace opprof::arrays
