#include "adapters/cpython/method_hooks.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace opprof::python {
namespace {

// A C function is not told which method it serves, so each hooked one gets a thunk of its own.
// A hook is kept for good: a call may be inside it, or someone may have copied the pointer.
struct Hook {
  PyCFunction original;
  Convention convention;
  MethodHandler handler;
};

constexpr size_t kMostHooks = 384;
std::array<Hook, kMostHooks> hooks;
size_t hook_count = 0;

// Every convention passes at most four words in registers, so one signature serves them all.
[[gnu::noinline]] PyObject* enter(PyObject* self, void* first, void* second, void* third, const Hook& hook) {
  Invocation call{hook.convention, hook.handler.self_is_first, reinterpret_cast<void*>(hook.original), self};
  auto* const object = static_cast<PyObject*>(first);
  switch (hook.convention) {
    case Convention::kFastAndNames: call.names = static_cast<PyObject*>(third); [[fallthrough]];
    case Convention::kFast:
      call.args = static_cast<PyObject* const*>(first);
      call.count_and_flag = reinterpret_cast<size_t>(second);
      break;
    case Convention::kTupleAndDict: call.dict = static_cast<PyObject*>(second); [[fallthrough]];
    case Convention::kTuple:
      call.tuple = object;
      call.args = PySequence_Fast_ITEMS(object);
      call.count_and_flag = static_cast<size_t>(PyTuple_GET_SIZE(object));
      break;
    default: call.args = &object; call.count_and_flag = object != nullptr ? 1 : 0;
  }
  return hook.handler.handle(hook.handler.context, call);
}

template <size_t kIndex>
PyObject* thunk(PyObject* self, void* first, void* second, void* third) {
  return enter(self, first, second, third, hooks[kIndex]);
}

template <size_t... kIndices>
constexpr auto make_thunks(std::index_sequence<kIndices...> /*indices*/) {
  return std::array{&thunk<kIndices>...};
}

constexpr auto kThunks = make_thunks(std::make_index_sequence<kMostHooks>());

PyCFunction thunk_at(size_t index) { return as_c_function(kThunks[index]); }

const Hook* hook_behind(PyCFunction function) {
  for (size_t index = 0; index < hook_count; ++index) {
    if (thunk_at(index) == function) return &hooks[index];
  }
  return nullptr;
}

hashfunc original_hash = nullptr;

// A built-in function hashes its C pointer. Numba and `like=` keep them in dicts, so that must not move.
Py_hash_t hash_as_unhooked(PyObject* object) {
  PyCFunctionObject unhooked = *reinterpret_cast<PyCFunctionObject*>(object);
  const Hook* hook = hook_behind(unhooked.m_ml->ml_meth);
  if (hook == nullptr) return original_hash(object);
  PyMethodDef definition = *unhooked.m_ml;
  definition.ml_meth = hook->original;
  unhooked.m_ml = &definition;
  return original_hash(reinterpret_cast<PyObject*>(&unhooked));
}

void keep_hashes(Patches& patches) {
  if (original_hash == nullptr) original_hash = PyCFunction_Type.tp_hash;
  patches.set(&PyCFunction_Type.tp_hash, &hash_as_unhooked);
}

PyMethodDef* definition_of(PyObject* callable) {
  const PyTypeObject* type = Py_TYPE(callable);
  if (type == &PyMethodDescr_Type) return reinterpret_cast<PyMethodDescrObject*>(callable)->d_method;
  // Cython's functions begin as built-in ones do, unless they were built for the limited API.
  const bool is_cython =
      std::string_view(type->tp_name).find("cython_function_or_method") != std::string_view::npos &&
      type->tp_vectorcall_offset == offsetof(PyCFunctionObject, vectorcall);
  return is_cython || PyCFunction_Check(callable) ? reinterpret_cast<PyCFunctionObject*>(callable)->m_ml
                                                  : nullptr;
}

std::optional<Convention> convention_of(const PyMethodDef& definition) {
  switch (definition.ml_flags & ~METH_COEXIST) {
    case METH_NOARGS:
    case METH_O: return Convention::kNoneOrOne;
    case METH_VARARGS: return Convention::kTuple;
    case METH_VARARGS | METH_KEYWORDS: return Convention::kTupleAndDict;
    case METH_FASTCALL: return Convention::kFast;
    case METH_FASTCALL | METH_KEYWORDS: return Convention::kFastAndNames;
    default: return std::nullopt;
  }
}

}  // namespace

bool hook_method(Patches& patches, PyObject* callable, const MethodHandler& handler) {
  PyMethodDef* definition = definition_of(callable);
  if (definition == nullptr) return false;
  const std::optional<Convention> convention = convention_of(*definition);
  if (!convention) return false;
  if (hook_behind(definition->ml_meth) != nullptr) return true;

  // Two names for one function share a thunk, so that they still compare equal.
  const auto is_same = [&](const Hook& hook) {
    return hook.original == definition->ml_meth && hook.convention == *convention;
  };
  const auto index =
      static_cast<size_t>(std::find_if(hooks.begin(), hooks.begin() + hook_count, is_same) - hooks.begin());
  if (index == kMostHooks) return false;
  if (index == hook_count) hooks[hook_count++] = {definition->ml_meth, *convention, handler};
  keep_hashes(patches);
  patches.set(&definition->ml_meth, thunk_at(index));
  return true;
}

}  // namespace opprof::python
