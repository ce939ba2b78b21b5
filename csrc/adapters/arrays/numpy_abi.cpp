#include "adapters/arrays/numpy_abi.h"

#include <pybind11/pybind11.h>

#include <map>
#include <string>
#include <string_view>

#include "adapters/cpython/expectations.h"
#include "core/session.h"

namespace py = pybind11;

namespace opprof::arrays {
namespace {

constexpr unsigned kAbiVersion1 = 0x01000009;
constexpr unsigned kAbiVersion2 = 0x02000000;

// Positions in NumPy's table of C functions, which hold for as long as its ABI version does.
enum ApiEntry : uint16_t {
  kAbiVersion = 0,
  kArrayType = 2,
  kScalarBaseType = 10,
  kCopyIntoV1 = 82,
  kCopyIntoV2 = 50,
  kNewFromDescr = 94,
  kSetBase = 282
};

using python::require;

PyTypeObject* type_in(py::handle object, size_t least_bytes, const char* what) {
  return python::type_in(object.ptr(), least_bytes, what);
}

void** api_table(py::handle core, const char* name) {
  const py::object capsule = core.attr(name);
  require(PyCapsule_IsValid(capsule.ptr(), nullptr) != 0, "its C API");
  return static_cast<void**>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
}

void check_arrays(py::handle core, const Numpy& found) {
  const py::object whole = core.attr("ndarray")(py::make_tuple(3, 5), "complex64");
  const py::object view = whole.attr("T");
  require(Py_IS_TYPE(view.ptr(), found.array_type), "the array type");
  const auto& array = *reinterpret_cast<Ndarray*>(view.ptr());
  const auto address = py::tuple(view.attr("__array_interface__")["data"])[0].cast<uintptr_t>();
  const unsigned flags =
      Ndarray::kRowMajor | Ndarray::kColumnMajor | Ndarray::kOwnsData | Ndarray::kWriteable;
  // A pointer is followed only once the fields on both sides of it have proved right.
  require(reinterpret_cast<uintptr_t>(array.data) == address && array.rank == 2 &&
              array.base == whole.ptr() &&
              reinterpret_cast<PyObject*>(array.descr) == view.attr("dtype").ptr() &&
              (array.flags & flags) == (Ndarray::kColumnMajor | Ndarray::kWriteable) && array.dims[0] == 5 &&
              array.dims[1] == 3 && array.strides[0] == 8 && array.strides[1] == 40,
          "the layout of an array");
}

void find_scalar_types(py::handle core, Numpy& found) {
  const std::string_view codes = "?bBhHiIlLqQfdgFDGOSUVMme";
  for (size_t number = 0; number < found.scalars.size(); ++number) {
    const py::object dtype = core.attr("dtype")(std::string(1, codes[number]));
    require(PyObject_TypeCheck(dtype.ptr(), found.descr_type), "the dtype type");
    const auto& descr = *reinterpret_cast<Descr*>(dtype.ptr());
    const int size = dtype.attr("itemsize").cast<int>();
    require(static_cast<size_t>(descr.type_number) == number &&
                descr.kind == dtype.attr("kind").cast<char>() &&
                reinterpret_cast<PyObject*>(descr.scalar_type) == dtype.attr("type").ptr() &&
                (found.is_version_1 ? descr.item_bytes_v1 : descr.item_bytes_v2) == size,
            "the layout of a dtype");
    const DtypeId id = Session::instance().intern_dtype(dtype.attr("name").cast<std::string>());
    found.scalars[number] = {descr.scalar_type, id, size, descr.kind};
  }
}

void check_ufuncs(py::handle core, const Numpy& found) {
  for (const char* name : {"divmod", "negative", "matmul"}) {
    const py::object object = core.attr(name);
    require(Py_IS_TYPE(object.ptr(), found.ufunc_type), "the ufunc type");
    const auto& ufunc = *reinterpret_cast<Ufunc*>(object.ptr());
    require(ufunc.inputs == object.attr("nin").cast<int>() &&
                ufunc.outputs == object.attr("nout").cast<int>() &&
                ufunc.loop_count == object.attr("ntypes").cast<int>() &&
                ufunc.has_core_dimensions == (object.attr("signature").is_none() ? 0 : 1) &&
                std::string_view(ufunc.name) == name,
            "the layout of a ufunc");
  }
  for (PyTypeObject* type : {found.ufunc_type, found.dispatcher_type}) {
    require(PyType_HasFeature(type, Py_TPFLAGS_HAVE_VECTORCALL) != 0 && type->tp_vectorcall_offset > 0,
            "the way that its functions are called");
  }
  const PyMappingMethods* indexing = found.array_type->tp_as_mapping;
  require(indexing != nullptr && indexing->mp_subscript != nullptr && indexing->mp_ass_subscript != nullptr,
          "the way that arrays are indexed");
}

}  // namespace

void recognize(PyObject* numpy_module, PyObject* core_module) {
  const py::handle numpy(numpy_module);
  // Names are looked up in the extension: the program may have mocked those in `numpy`.
  const py::handle core(core_module);
  require(PyModule_Check(numpy_module), "its module");
  Numpy found{};
  void** api = api_table(core, "_ARRAY_API");
  const unsigned version = reinterpret_cast<unsigned (*)()>(api[kAbiVersion])();
  require(version == kAbiVersion1 || version == kAbiVersion2, "the version of its C API");
  found.is_version_1 = version == kAbiVersion1;
  found.array_type = type_in(core.attr("ndarray"), sizeof(Ndarray), "the array type");
  require(api[kArrayType] == found.array_type, "the array type");
  found.descr_type = type_in(core.attr("dtype"), sizeof(Descr), "the dtype type");
  found.scalar_base_type =
      type_in(py::handle(static_cast<PyObject*>(api[kScalarBaseType])), 0, "the scalar type");
  found.ufunc_type = type_in(py::type::handle_of(core.attr("add")), sizeof(Ufunc), "the ufunc type");
  found.dispatcher_type = type_in(core.attr("_ArrayFunctionDispatcher"), 0, "the function type");
  found.array_api = api;
  found.ufunc_api = api_table(core, "_UFUNC_API");
  require(found.ufunc_api[0] == found.ufunc_type, "the ufunc type");
  check_arrays(core, found);
  find_scalar_types(core, found);
  check_ufuncs(core, found);

  found.new_from_descr = reinterpret_cast<decltype(found.new_from_descr)>(api[kNewFromDescr]);
  found.copy_into =
      reinterpret_cast<decltype(found.copy_into)>(api[found.is_version_1 ? kCopyIntoV1 : kCopyIntoV2]);
  found.set_base = reinterpret_cast<decltype(found.set_base)>(api[kSetBase]);
  require(found.new_from_descr != nullptr && found.copy_into != nullptr && found.set_base != nullptr,
          "its C API");
  found.no_value = py::object(numpy.attr("_NoValue")).release().ptr();
  found.public_names = Py_NewRef(PyModule_GetDict(numpy_module));
  found.core_module = core.inc_ref().ptr();
  np = found;
}

DtypeId dtype_of_swapped_number(const Descr& descr) {
  static std::array<DtypeId, kBuiltinTypeCount> known{};
  DtypeId& id = known[static_cast<size_t>(descr.type_number)];
  if (id == 0) {
    id = Session::instance().intern_dtype(std::string{descr.byte_order, descr.kind} +
                                          std::to_string(item_bytes(descr)));
  }
  return id;
}

DtypeId dtype_of_other_package(const Descr& descr) {
  static auto& known = *new std::map<std::string, DtypeId, std::less<>>;
  // Old-style dtypes all have classes of one name, and new-style ones may share a scalar type.
  constexpr int kFirstUserType = 256;
  constexpr int kFirstNewStyleType = 2056;
  const bool is_old_style = descr.type_number >= kFirstUserType && descr.type_number < kFirstNewStyleType;
  std::string_view name = (is_old_style ? descr.scalar_type : descr.ob_base.ob_type)->tp_name;
  name.remove_prefix(name.rfind('.') + 1);
  if (const auto found = known.find(name); found != known.end()) return found->second;
  return known[std::string(name)] = Session::instance().intern_dtype(std::string(name));
}

}  // namespace opprof::arrays
