// CuPy's arrays as they lie in memory, and the few calls into CuPy that the adapter makes.
#pragma once

#include <Python.h>

#include <cstdint>

#include "adapters/arrays/array.h"
#include "device/gpu_driver.h"

namespace opprof::cupy {

// A std::vector<Py_ssize_t> of whichever compiler built CuPy.
struct Sizes {
  int64_t* begin;
  int64_t* end;
  int64_t* limit;
};

struct Pointer {
  PyObject ob_base;
  void* methods;
  char* address;
  int device;
};

struct DeviceArray {
  PyObject ob_base;
  void* methods;
  PyObject* weak_references;
  int64_t size;
  Sizes dims;
  Sizes strides;
  int is_row_major;
  int is_column_major;
  int has_short_indices;
  arrays::Descr* dtype;
  Pointer* data;
  PyObject* base;
};

// What `recognize` found.
struct Cupy {
  gpu::Vendor vendor;
  PyTypeObject* array_type;
  PyObject* current_device;  // () -> int
  PyObject* current_stream;  // (device) -> Stream
  PyObject* allocate;        // (bytes) -> MemoryPointer, from the program's allocator
  PyObject* can_repeat_fft;  // () -> bool
};

inline Cupy cp{};

// Fills in `cp` and tells the cost models of the array type, but patches nothing. It does not touch a driver.
// NumPy must have been recognised. Throws std::runtime_error naming what is not as expected.
void recognize(PyObject* cupy_module, PyObject* can_repeat_fft);

inline const DeviceArray* as_device_array(PyObject* object) {
  return PyObject_TypeCheck(object, cp.array_type) ? reinterpret_cast<const DeviceArray*>(object) : nullptr;
}

}  // namespace opprof::cupy
