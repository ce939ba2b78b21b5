#include "adapters/cpython/method_hooks.h"

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>

#include "adapters/cpython/thunks.h"
#include "base/flat_map.h"
#include "base/hash.h"

namespace opprof::python {
namespace {

struct Hook {
  void* original;
  Convention convention;
  MethodHandler handler;
};

struct HookKey {
  const void* original;
  const void* owner;
  Convention convention;

  uint64_t hash() const {
    return mix(reinterpret_cast<uintptr_t>(original), reinterpret_cast<uintptr_t>(owner));
  }
  bool operator==(const HookKey& other) const {
    return original == other.original && owner == other.owner && convention == other.convention;
  }
};

// By the index of the thunk.
std::array<Hook, kThunkCount> hooks;

const PyInterpreterState* main_interpreter = nullptr;
hashfunc original_hash = nullptr;

// A built-in function hashes its C pointer. Numba and `like=` keep such functions in dicts, so a hook must
// not change the hash.
Py_hash_t hash_as_unhooked(PyObject* object) {
  PyCFunctionObject unhooked = *reinterpret_cast<PyCFunctionObject*>(object);
  const std::optional<size_t> index = index_of_thunk(reinterpret_cast<void*>(unhooked.m_ml->ml_meth));
  if (!index) return original_hash(object);
  PyMethodDef definition = *unhooked.m_ml;
  definition.ml_meth = reinterpret_cast<PyCFunction>(hooks[*index].original);
  unhooked.m_ml = &definition;
  return original_hash(reinterpret_cast<PyObject*>(&unhooked));
}

void keep_hashes(Patches& patches) {
  if (original_hash == nullptr) original_hash = PyCFunction_Type.tp_hash;
  patches.set(&PyCFunction_Type.tp_hash, &hash_as_unhooked);
}

PyObject* pass_on(const void* /*context*/, const Invocation& call) { return call.call(); }

std::optional<Convention> convention_of(const PyMethodDef& definition) {
  switch (definition.ml_flags & ~(METH_COEXIST | METH_CLASS | METH_STATIC)) {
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

extern "C" [[gnu::used]] void* opprof_enter_hook(void* self, void* first, void* second, void* third,
                                                 size_t index) {
  const Hook& hook = hooks[index];
  Invocation call{hook.convention, hook.handler.self_is_first, hook.original, static_cast<PyObject*>(self)};
  auto* const object = static_cast<PyObject*>(first);
  switch (hook.convention) {
    case Convention::kVectorcall:
    case Convention::kFastAndNames: call.names = static_cast<PyObject*>(third); [[fallthrough]];
    case Convention::kFast:
      call.args = static_cast<PyObject* const*>(first);
      call.count_and_flag = reinterpret_cast<size_t>(second);
      break;
    case Convention::kInit:
    case Convention::kTupleAndDict: call.dict = static_cast<PyObject*>(second); [[fallthrough]];
    case Convention::kTuple:
      call.tuple = object;
      call.args = PySequence_Fast_ITEMS(object);
      call.count_and_flag = static_cast<size_t>(PyTuple_GET_SIZE(object));
      break;
    default: call.args = &object; call.count_and_flag = object != nullptr ? 1 : 0;
  }
  // Method tables are shared by all interpreters, but one must never hold another's objects.
  const auto handle = PyInterpreterState_Get() == main_interpreter ? hook.handler.handle : pass_on;
  PyObject* const result = handle(hook.handler.context, call);
  if (call.convention != Convention::kInit) return result;
  // The caller reads an int from the same register.
  return reinterpret_cast<void*>(intptr_t{Ref(result) ? 0 : -1});  // NOLINT(performance-no-int-to-ptr)
}

void* hook_for(void* original, Convention convention, const MethodHandler& handler, const void* owner) {
  static auto& made = *new FlatMap<HookKey, void*>;
  if (index_of_thunk(original)) return original;
  const HookKey key{original, owner, convention};
  if (void* const* thunk = made.find(key)) return *thunk;
  const size_t index = made.size();
  if (index == kThunkCount) return nullptr;
  main_interpreter = PyInterpreterState_Main();
  hooks[index] = {original, convention, handler};
  return made.insert(key, thunk_at(index));
}

PyMethodDef* definition_of(PyObject* callable) {
  const PyTypeObject* type = Py_TYPE(callable);
  if (type == &PyMethodDescr_Type || type == &PyClassMethodDescr_Type) {
    return reinterpret_cast<PyMethodDescrObject*>(callable)->d_method;
  }
  // Cython's functions begin as built-in ones do, unless they were built for the limited API.
  const bool is_cython = std::strstr(type->tp_name, "cython_function") != nullptr &&
                         type->tp_vectorcall_offset == offsetof(PyCFunctionObject, vectorcall);
  return is_cython || PyCFunction_Check(callable) ? reinterpret_cast<PyCFunctionObject*>(callable)->m_ml
                                                  : nullptr;
}

bool hook_method(Patches& patches, PyObject* callable, const MethodHandler& handler) {
  PyMethodDef* definition = definition_of(callable);
  const std::optional<Convention> convention =
      definition != nullptr ? convention_of(*definition) : std::nullopt;
  if (!convention) return false;
  // Two names for one function share a hook, so that they still compare equal. Functions of different
  // owners never do: pybind11's all have one C function, and differ in `self`.
  const void* owner = nullptr;
  if (PyCFunction_Check(callable)) owner = reinterpret_cast<PyCFunctionObject*>(callable)->m_self;
  if (Py_IS_TYPE(callable, &PyMethodDescr_Type)) owner = PyDescr_TYPE(callable);
  void* const hook = hook_for(reinterpret_cast<void*>(definition->ml_meth), *convention, handler, owner);
  if (hook == nullptr) return false;
  keep_hashes(patches);
  patches.set(&definition->ml_meth, reinterpret_cast<PyCFunction>(hook));
  return true;
}

}  // namespace opprof::python
