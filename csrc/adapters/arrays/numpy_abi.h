// NumPy's objects as they lie in memory. Declaring them here lets one build serve NumPy 1 and 2,
// and need neither. `recognize` first checks every field against the running NumPy.
#pragma once

#include <Python.h>

#include <array>
#include <cstdint>

#include "core/records/key.h"

namespace opprof::arrays {

struct Descr {
  PyObject ob_base;
  PyTypeObject* scalar_type;
  char kind;
  char type;
  char byte_order;
  char old_flags;
  int type_number;
  union {
    int item_bytes_v1;
    uint64_t flags;
  };
  int64_t item_bytes_v2;
};

struct Ndarray {
  static constexpr unsigned kRowMajor = 0x1;
  static constexpr unsigned kColumnMajor = 0x2;
  static constexpr unsigned kOwnsData = 0x4;
  static constexpr unsigned kWriteable = 0x400;

  PyObject ob_base;
  char* data;
  int rank;
  int64_t* dims;
  int64_t* strides;
  PyObject* base;
  Descr* descr;
  unsigned flags;
};

struct Ufunc {
  PyObject ob_base;
  int inputs;
  int outputs;
  int arguments;
  int identity;
  void* loops;
  void* loop_data;
  int loop_count;
  int reserved;
  const char* name;
  const char* types;
  const char* doc;
  void* owned_memory;
  PyObject* object;
  PyObject* user_loops;
  int has_core_dimensions;
};

constexpr int kObjectTypeNumber = 17;
constexpr int kBuiltinTypeCount = 24;

struct ScalarType {
  PyTypeObject* type;
  DtypeId dtype;
  int item_bytes;
  char kind;
};

// What `recognize` found.
struct Numpy {
  bool is_version_1;
  PyTypeObject* array_type;
  PyTypeObject* descr_type;
  PyTypeObject* scalar_base_type;
  PyTypeObject* ufunc_type;
  PyTypeObject* dispatcher_type;
  PyObject* core_module;   // _multiarray_umath
  PyObject* public_names;  // the dict of `numpy`
  PyObject* no_value;
  void** array_api;
  void** ufunc_api;
  std::array<ScalarType, kBuiltinTypeCount> scalars;  // by type number

  PyObject* (*new_from_descr)(PyTypeObject*, Descr*, int, const int64_t*, const int64_t*, void*, int,
                              PyObject*);
  int (*copy_into)(PyObject*, PyObject*);
  int (*set_base)(PyObject*, PyObject*);
};

inline Numpy np{};

// Fills in `np`, and patches nothing. Throws std::runtime_error naming what is not as expected.
void recognize(PyObject* numpy_module, PyObject* core_module);

inline int64_t item_bytes(const Descr& descr) {
  return np.is_version_1 ? descr.item_bytes_v1 : descr.item_bytes_v2;
}

inline bool is_numeric_kind(char kind) {
  return kind == 'f' || kind == 'i' || kind == 'b' || kind == 'u' || kind == 'c';
}

inline bool is_builtin(const Descr& descr) {
  return descr.type_number >= 0 && descr.type_number < kBuiltinTypeCount;
}

// A dtype from another package may have a numeric kind, and run any code.
inline bool is_plain_number(const Descr& descr) { return is_builtin(descr) && is_numeric_kind(descr.kind); }

inline bool is_swapped(const Descr& descr) {
  return descr.byte_order == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
}

DtypeId dtype_of_other_package(const Descr& descr);

// Named as NumPy prints it: `>f4`.
DtypeId dtype_of_swapped_number(const Descr& descr);

inline DtypeId dtype_of(const Descr& descr) {
  if (is_swapped(descr) && is_plain_number(descr)) return dtype_of_swapped_number(descr);
  return is_builtin(descr) ? np.scalars[static_cast<size_t>(descr.type_number)].dtype
                           : dtype_of_other_package(descr);
}

// Null unless `object` is exactly one of NumPy's scalar types.
inline const ScalarType* scalar_type_of(PyObject* object) {
  for (const ScalarType& scalar : np.scalars) {
    if (Py_IS_TYPE(object, scalar.type)) return &scalar;
  }
  return nullptr;
}

}  // namespace opprof::arrays
