#include "adapters/cupy/device_scratch.h"

#include "adapters/cupy/abi.h"

namespace opprof::cupy {
namespace {

using python::Ref;

// CuPy's allocators align to at least this.
constexpr uintptr_t kAlignmentBytes = 256;

Ref tuple_of(const int64_t* numbers, int count) {
  Ref tuple(PyTuple_New(count));
  for (int at = 0; tuple && at < count; ++at) {
    PyObject* const number = PyLong_FromLongLong(numbers[at]);
    if (number == nullptr) return {};
    PyTuple_SET_ITEM(tuple.get(), at, number);
  }
  return tuple;
}

Extent extent_of_array(PyObject* array) { return extent_of(*arrays::as_array(array)); }

}  // namespace

PyTypeObject* DeviceScratch::array_type() const { return cp.array_type; }

Ref DeviceScratch::make(Operand layout, arrays::Descr* descr, int64_t written_bytes) {
  if (!is_affordable(layout, written_bytes)) return {};
  const Extent extent = extent_of(layout);
  const uintptr_t padding = extent.begin % kAlignmentBytes;
  const Ref memory(
      PyObject_CallFunction(cp.allocate, "n", static_cast<Py_ssize_t>(padding) + extent.bytes()));
  const Ref offset(memory ? PyLong_FromSize_t(padding + (layout.address - extent.begin)) : nullptr);
  const Ref pointer(offset ? PyNumber_Add(memory.get(), offset.get()) : nullptr);
  const Ref dims = pointer ? tuple_of(layout.dims, layout.rank) : Ref();
  const Ref strides = dims ? tuple_of(layout.strides, layout.rank) : Ref();
  if (!strides) return {};
  return Ref(PyObject_CallFunction(reinterpret_cast<PyObject*>(cp.array_type), "OOOO", dims.get(), descr,
                                   pointer.get(), strides.get()));
}

// The strides are the same, so one plain copy does it, and no kernel has to be compiled.
bool DeviceScratch::copy(PyObject* scratch, PyObject* original) {
  const Extent from = extent_of_array(original);
  try {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    if (from.bytes() > 0) {
      queue_.device->copy(reinterpret_cast<void*>(extent_of_array(scratch).begin),
                          reinterpret_cast<void*>(from.begin), static_cast<size_t>(from.bytes()),
                          queue_.stream);
    }
    // NOLINTEND(performance-no-int-to-ptr)
    return true;
  } catch (const DeviceError& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    return false;
  }
}

}  // namespace opprof::cupy
