// Compiles only if the adapter's copies of NumPy's structures agree with NumPy's headers.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include <cstddef>

#include "adapters/arrays/array.h"

using namespace opprof::arrays;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  static_assert(sizeof(decltype(Ours::ours)) == sizeof(decltype(Theirs::theirs)))

SAME_FIELD(Ndarray, data, PyArrayObject_fields, data);
SAME_FIELD(Ndarray, rank, PyArrayObject_fields, nd);
SAME_FIELD(Ndarray, dims, PyArrayObject_fields, dimensions);
SAME_FIELD(Ndarray, strides, PyArrayObject_fields, strides);
SAME_FIELD(Ndarray, base, PyArrayObject_fields, base);
SAME_FIELD(Ndarray, descr, PyArrayObject_fields, descr);
SAME_FIELD(Ndarray, flags, PyArrayObject_fields, flags);
static_assert(sizeof(npy_intp) == sizeof(int64_t));
static_assert(NPY_MAXDIMS <= opprof::kMaxRank);
static_assert(Ndarray::kRowMajor == NPY_ARRAY_C_CONTIGUOUS);
static_assert(Ndarray::kColumnMajor == NPY_ARRAY_F_CONTIGUOUS);
static_assert(Ndarray::kOwnsData == NPY_ARRAY_OWNDATA);
static_assert(Ndarray::kWriteable == NPY_ARRAY_WRITEABLE);

SAME_FIELD(Descr, scalar_type, PyArray_Descr, typeobj);
SAME_FIELD(Descr, kind, PyArray_Descr, kind);
SAME_FIELD(Descr, type, PyArray_Descr, type);
SAME_FIELD(Descr, byte_order, PyArray_Descr, byteorder);
SAME_FIELD(Descr, type_number, PyArray_Descr, type_num);
static_assert(kObjectTypeNumber == NPY_OBJECT);
#if NPY_ABI_VERSION < 0x02000000
SAME_FIELD(Descr, item_bytes_v1, PyArray_Descr, elsize);
static_assert(kBuiltinTypeCount == NPY_NTYPES);
#else
SAME_FIELD(Descr, item_bytes_v2, _PyArray_DescrNumPy2, elsize);
static_assert(kBuiltinTypeCount == NPY_NTYPES_LEGACY);
#endif

SAME_FIELD(Ufunc, inputs, PyUFuncObject, nin);
SAME_FIELD(Ufunc, outputs, PyUFuncObject, nout);
SAME_FIELD(Ufunc, arguments, PyUFuncObject, nargs);
SAME_FIELD(Ufunc, loop_count, PyUFuncObject, ntypes);
SAME_FIELD(Ufunc, name, PyUFuncObject, name);
SAME_FIELD(Ufunc, types, PyUFuncObject, types);
SAME_FIELD(Ufunc, object, PyUFuncObject, obj);
SAME_FIELD(Ufunc, has_core_dimensions, PyUFuncObject, core_enabled);
