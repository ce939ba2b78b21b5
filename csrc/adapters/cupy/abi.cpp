#include "adapters/cupy/abi.h"

#include <pybind11/pybind11.h>

#include "adapters/cpython/expectations.h"

namespace py = pybind11;

namespace opprof::cupy {
namespace {

using python::require;

void check_arrays(py::handle cupy, PyTypeObject* array_type) {
  constexpr uintptr_t kAddress = 0x5A5A00;
  constexpr int kDevice = 77;
  // With its device given, memory that CuPy does not own needs no driver.
  const py::object cuda = cupy.attr("cuda");
  const py::object memory = cuda.attr("UnownedMemory")(kAddress, 120, py::none(), kDevice);
  const py::object pointer = cuda.attr("MemoryPointer")(memory, 0);
  const py::object whole = cupy.attr("ndarray")(py::make_tuple(3, 5), "complex64", pointer);
  const py::object view = whole.attr("T");
  require(Py_IS_TYPE(view.ptr(), array_type), "the array type");
  const auto& array = *reinterpret_cast<DeviceArray*>(view.ptr());
  const auto holds = [](const Sizes& sizes, int64_t first, int64_t second) {
    return sizes.end - sizes.begin == 2 && sizes.begin[0] == first && sizes.begin[1] == second;
  };
  // A pointer is followed only once the fields on both sides of it have proved right.
  require(array.size == 15 && array.is_row_major == 0 && array.is_column_major == 1 &&
              reinterpret_cast<PyObject*>(array.dtype) == view.attr("dtype").ptr() &&
              reinterpret_cast<PyObject*>(array.data) == pointer.ptr() && array.base == whole.ptr() &&
              holds(array.dims, 5, 3) && holds(array.strides, 8, 40) &&
              static_cast<size_t>(Py_TYPE(pointer.ptr())->tp_basicsize) >= sizeof(Pointer) &&
              reinterpret_cast<uintptr_t>(array.data->address) == kAddress && array.data->device == kDevice,
          "the layout of an array");
}

std::optional<arrays::Array> read_array(PyObject* object) {
  const auto& array = *reinterpret_cast<const DeviceArray*>(object);
  // A subclass may hand one out before it has any memory.
  if (reinterpret_cast<PyObject*>(array.data) == Py_None) return std::nullopt;
  const bool is_row_major = array.is_row_major != 0;
  const bool is_column_major = array.is_column_major != 0;
  const Operand layout{reinterpret_cast<uintptr_t>(array.data->address),
                       array.dims.begin,
                       array.strides.begin,
                       item_bytes(*array.dtype),
                       static_cast<int>(array.dims.end - array.dims.begin),
                       is_row_major || is_column_major};
  return arrays::Array{layout, array.dtype, is_row_major, is_column_major, array.base == Py_None, true, true};
}

PyObject* kept(py::object object) { return object.release().ptr(); }

}  // namespace

void recognize(PyObject* cupy_module, PyObject* can_repeat_fft) {
  const py::handle cupy(cupy_module);
  const py::object cuda = cupy.attr("cuda");
  Cupy found{};
  found.array_type = python::type_in(kept(cupy.attr("ndarray")), sizeof(DeviceArray), "the array type");
  check_arrays(cupy, found.array_type);
  found.vendor = cuda.attr("runtime").attr("is_hip").cast<bool>() ? gpu::Vendor::kHip : gpu::Vendor::kCuda;
  found.current_device = kept(cuda.attr("get_device_id"));
  found.current_stream = kept(cuda.attr("get_current_stream"));
  found.allocate = kept(cuda.attr("alloc"));
  found.can_repeat_fft = Py_NewRef(can_repeat_fft);
  cp = found;
  arrays::add_array_type(cp.array_type, read_array);
}

}  // namespace opprof::cupy
