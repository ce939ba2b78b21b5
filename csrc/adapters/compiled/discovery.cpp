#include "adapters/compiled/discovery.h"

#include <cstring>
#include <optional>
#include <unordered_set>

#include "adapters/cpython/method_hooks.h"
#include "base/text.h"
#include "platform/loaded_object.h"

namespace opprof::compiled {
namespace {

using python::Ref;
using Hook = Callable::Hook;

Ref attribute_of(PyObject* object, const char* name) {
  Ref attribute(PyObject_GetAttrString(object, name));
  if (!attribute) PyErr_Clear();
  return attribute;
}

// Calls `visit(name, value)`. `dict` may be null.
template <class Visit>
void for_each_entry(PyObject* dict, const Visit& visit) {
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  if (dict == nullptr || !PyDict_Check(dict)) return;
  for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &value) != 0;) {
    if (PyUnicode_Check(name)) visit(name, value);
  }
}

// Questions such as `is_scalar` are most of pandas's calls, and do no work on the array that they are given.
// Special methods are for pickling, printing and the like.
bool may_do_work(std::string_view name) {
  if (starts_with(name, "__")) return name == "__init__" || name == "__call__";
  if (starts_with(name, "_")) name.remove_prefix(1);
  return !starts_with(name, "is_") && !starts_with(name, "pybind11_");
}

bool has_type_named(PyObject* object, const char* part) {
  return std::strstr(Py_TYPE(object)->tp_name, part) != nullptr;
}

class Search {
 public:
  Search(PyObject* module, std::string_view path, Extension& extension, std::deque<Callable>& found)
      : extension_(extension),
        found_(found),
        code_(system::find_loaded_object(PyModule_GetDef(module), path)) {}

  void visit_module(PyObject* module) {
    PyObject* const globals = PyModule_GetDict(module);
    const std::string_view module_name = ascii_of(PyDict_GetItemString(globals, "__name__"));
    if (module_name.empty() || !visited_.insert(module).second) return;
    module_names_.insert(std::string(module_name));
    for_each_entry(globals, [&](PyObject* name, PyObject* value) {
      if (PyModule_CheckExact(value)) {
        const std::string_view inner = ascii_of(PyDict_GetItemString(PyModule_GetDict(value), "__name__"));
        extension_.imports_numpy = extension_.imports_numpy || inner == "numpy";
        // pybind11 and nanobind can put several modules in one file.
        if (starts_with(inner, std::string(module_name) + ".")) visit_module(value);
      } else if (PyType_Check(value)) {
        visit_class(reinterpret_cast<PyTypeObject*>(value));
      } else {
        visit_function(name, value, nullptr);
      }
    });
  }

 private:
  void visit_class(PyTypeObject* type) {
    if (!visited_.insert(type).second) return;
    for_each_entry(type->tp_dict, [&](PyObject* name, PyObject* value) {
      if (Py_IS_TYPE(value, &PyWrapperDescr_Type)) {
        visit_slot(name, reinterpret_cast<PyWrapperDescrObject*>(value)->d_wrapped, type);
      } else if (PyInstanceMethod_Check(value)) {
        visit_function(name, PyInstanceMethod_GET_FUNCTION(value), type);
      } else if (Py_IS_TYPE(value, &PyStaticMethod_Type) || Py_IS_TYPE(value, &PyClassMethod_Type)) {
        if (const Ref function = attribute_of(value, "__func__")) visit_function(name, function.get(), type);
      } else {
        visit_function(name, value, type);
      }
    });
  }

  void visit_slot(PyObject* name, void* function, PyTypeObject* type) {
    auto* const object = reinterpret_cast<PyObject*>(type);
    const bool is_call = function == reinterpret_cast<void*>(type->tp_call) && ascii_of(name) == "__call__";
    const bool is_init = function == reinterpret_cast<void*>(type->tp_init) && ascii_of(name) == "__init__";
    if (!is_call && !is_init) return;
    // A class may leave its calls to CPython's PyVectorcall_Call.
    if (!code_.holds(function) && !(is_call && is_in_module(object))) return;
    add(is_call ? Hook::kCallSlot : Hook::kInitSlot, object, name, type);
  }

  void visit_function(PyObject* name, PyObject* function, PyTypeObject* owner) {
    if (Py_TYPE(function)->tp_call == nullptr || PyFunction_Check(function)) return;
    const std::optional<Hook> hook = hook_kind(function);
    if (!hook || visited_.count(function) != 0 || !add(*hook, function, name, owner)) return;
    visited_.insert(function);
    if (*hook != Hook::kSharedCall) return;
    // A fused function holds its specialisations, and f2py's object for a Fortran module holds its routines.
    const bool is_fused = has_type_named(function, "fused");
    Ref inner = attribute_of(function, is_fused ? "__signatures__" : "__dict__");
    if (inner && Py_IS_TYPE(inner.get(), &PyDictProxy_Type)) {
      inner = Ref(PyObject_CallMethod(inner.get(), "copy", nullptr));
      PyErr_Clear();
    }
    for_each_entry(inner.get(), [&](PyObject* inner_name, PyObject* value) {
      visit_function(is_fused ? name : inner_name, value, owner);
    });
  }

  // Empty for a kind of object that is not known, or one that the module has only imported.
  std::optional<Hook> hook_kind(PyObject* function) const {
    const PyTypeObject* const type = Py_TYPE(function);
    const PyMethodDef* const definition = python::definition_of(function);
    const bool is_own = definition != nullptr && code_.holds(reinterpret_cast<void*>(definition->ml_meth));
    const bool is_cython = has_type_named(function, "cython_function");
    if (definition != nullptr && !is_cython) {
      return is_own || (PyCFunction_Check(function) && is_in_module(function))
                 ? std::optional(Hook::kMethodTable)
                 : std::nullopt;
    }
    if (std::strcmp(type->tp_name, "fortran") == 0) {
      return code_.holds(reinterpret_cast<void*>(type->tp_call)) ? std::optional(Hook::kSharedCall)
                                                                 : std::nullopt;
    }
    if (!is_cython && !starts_with(type->tp_name, "nanobind.nb_")) return std::nullopt;
    if (!is_own && !is_in_module(function)) return std::nullopt;
    // Cython compares a method table's entries to tell whether a method is overridden, so they are the last
    // resort.
    if (vectorcall_pointer(function) != nullptr) return Hook::kVectorcall;
    return definition == nullptr || has_type_named(function, "fused") ? Hook::kSharedCall
                                                                      : Hook::kMethodTable;
  }

  // For code that lies in a library that the module links to.
  bool is_in_module(PyObject* object) const {
    const Ref name =
        PyType_Check(object)
            ? Ref::share(PyDict_GetItemString(reinterpret_cast<PyTypeObject*>(object)->tp_dict, "__module__"))
            : attribute_of(object, "__module__");
    return code_.holds(object) || module_names_.count(std::string(ascii_of(name.get()))) != 0;
  }

  // False if it is not to be hooked.
  bool add(Hook hook, PyObject* object, PyObject* name, PyTypeObject* owner) {
    const Recipe* recipe = nullptr;
    if (!extension_.recipes.empty()) {
      const std::string key =
          (owner != nullptr ? std::string(class_name(owner)) + "." : "") + std::string(ascii_of(name));
      if (const auto known = extension_.recipes.find(key); known != extension_.recipes.end())
        recipe = &known->second;
    }
    if (recipe == nullptr && (extension_.hooks_only_recipes || !may_do_work(ascii_of(name)))) return false;
    const Recipe::Kind kind = recipe != nullptr ? recipe->kind : Recipe::Kind::kByOperands;
    if (kind == Recipe::Kind::kIgnored) return false;
    Py_XINCREF(owner);
    found_.push_back({hook, kind, Callable::kTrialCalls, false, false, 0, recipe, &extension_,
                      Py_NewRef(object), Py_NewRef(name), owner});
    return true;
  }

  Extension& extension_;
  std::deque<Callable>& found_;
  system::LoadedObject code_;
  std::unordered_set<std::string> module_names_;
  std::unordered_set<const void*> visited_;
};

}  // namespace

void** vectorcall_pointer(PyObject* object) {
  PyTypeObject* const type = Py_TYPE(object);
  if (PyType_HasFeature(type, Py_TPFLAGS_HAVE_VECTORCALL) == 0) return nullptr;
  auto* const pointer =
      reinterpret_cast<void**>(reinterpret_cast<char*>(object) + type->tp_vectorcall_offset);
  return *pointer != nullptr ? pointer : nullptr;
}

void find_callables(PyObject* module, std::string_view path, Extension& extension,
                    std::deque<Callable>& found) {
  const size_t known = found.size();
  Search(module, path, extension, found).visit_module(module);
  // A callable object, such as a Kalman filter, holds its arrays itself.
  for (size_t at = known; at < found.size() && extension.imports_numpy; ++at) {
    Callable& callable = found[at];
    if (callable.hook == Hook::kCallSlot && callable.recipe == nullptr) callable.kind = Recipe::Kind::kAlways;
  }
}

}  // namespace opprof::compiled
