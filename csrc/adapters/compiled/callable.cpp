#include "adapters/compiled/callable.h"

#include <tuple>

#include "core/session.h"

namespace opprof::compiled {
namespace {

std::string without_underscores(std::string_view name) {
  return std::string(name.substr(std::min(name.find_first_not_of('_'), name.size())));
}

// What `functools.wraps` has put in the object's dict. No Python code runs.
python::Ref entry_in_dict(PyObject* object, PyObject* key) {
  const python::Ref dict(PyObject_GenericGetDict(object, nullptr));
  python::Ref entry = python::Ref::share(dict ? PyDict_GetItemWithError(dict.get(), key) : nullptr);
  PyErr_Clear();
  return entry;
}

std::string_view utf8_text(PyObject* text) {
  const char* const bytes = text != nullptr && PyUnicode_Check(text) ? PyUnicode_AsUTF8(text) : "";
  if (bytes == nullptr) PyErr_Clear();
  return bytes != nullptr ? bytes : "";
}

}  // namespace

bool Callable::is_helper_of_library(PyObject* self) const {
  static PyObject* const module_key = PyUnicode_InternFromString("__module__");
  const python::Ref module = entry_in_dict(self, module_key);
  const std::string_view text = ascii_of(module.get());
  return text.substr(0, text.find('.')) == extension->library;
}

OpId Callable::op_for(PyObject* self, const char* category) {
  const auto intern = [&](std::string text) {
    return Session::instance().intern_op({std::move(text), category, extension->library});
  };
  if (op != 0) return op;
  if (recipe != nullptr && !recipe->name.empty()) return op = intern(recipe->name);
  if (hook != Hook::kCallSlot && hook != Hook::kInitSlot) {
    const std::string_view text = utf8_text(name);
    if (owner == nullptr) return op = intern(extension->prefix + "." + without_underscores(text));
    const bool is_special = text == "__init__" || text == "__call__";
    return op = intern(without_underscores(class_name(owner)) +
                       (is_special ? "" : "." + without_underscores(text)));
  }

  // One slot serves many objects: each function that a JIT has wrapped, and each subclass, has its own name.
  static auto& ops = *new std::map<std::tuple<const void*, const void*, std::string>, OpId, std::less<>>;
  static PyObject* const name_key = PyUnicode_InternFromString("__name__");
  const bool is_jit = kind == Recipe::Kind::kJit;
  const python::Ref wrapped = is_jit ? entry_in_dict(self, name_key) : python::Ref();
  std::string_view text = is_jit ? utf8_text(wrapped.get()) : class_name(Py_TYPE(self));
  if (text.empty()) text = "jit";
  const auto key = std::tuple<const void*, const void*, std::string_view>(this, category, text);
  if (const auto found = ops.find(key); found != ops.end()) return found->second;
  const OpId made = intern(is_jit ? extension->prefix + "." + std::string(text) : without_underscores(text));
  return ops[{this, category, std::string(text)}] = made;
}

}  // namespace opprof::compiled
