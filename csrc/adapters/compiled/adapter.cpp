#include "adapters/compiled/adapter.h"

#include <stdexcept>

#include "adapters/compiled/discovery.h"
#include "adapters/compiled/interruption.h"
#include "adapters/compiled/observe.h"
#include "adapters/cpython/method_hooks.h"
#include "base/flat_map.h"
#include "core/profiler_time.h"

namespace opprof::compiled {
namespace {

using python::Convention;
using python::Invocation;

// Binding a Cython method makes a new function object, but it shares the method table entry.
AddressKey<const void*> key_of_function(PyObject* function) {
  const void* const definition = python::definition_of(function);
  return {definition != nullptr ? definition : function};
}

// Never destroyed: Python is gone by then.
auto& extensions = *new std::deque<Extension>;
auto& callables = *new std::deque<Callable>;
auto& sharing_a_call = *new FlatMap<AddressKey<const void*>, Callable*>;
auto& extension_patches = *new python::Patches;
auto& without_vectorcall = *new std::vector<PyTypeObject*>;
PyObject* import_listener = nullptr;  // while attached

PyObject* handle_shared_call(const void* /*context*/, const Invocation& invocation) {
  Callable* const* callable = sharing_a_call.find(key_of_function(invocation.self));
  return callable != nullptr ? observe(*callable, invocation) : invocation.call();
}

template <auto kSlot>
void** type_slot(PyTypeObject* type) {
  return reinterpret_cast<void**>(&(type->*kSlot));
}

void hook_slot(PyTypeObject* type, python::Patches::FindSlot find, Convention convention,
               const python::MethodHandler& handler) {
  if (void* const hook = python::hook_for(*find(type), convention, handler, type)) {
    extension_patches.set_slot(type, find, hook);
  }
}

// Each object would have its own vectorcall, and there is no list of them. Without the flag, CPython calls
// them all through `tp_call`.
void disable_vectorcall(PyTypeObject* type) {
  if (PyType_HasFeature(type, Py_TPFLAGS_HAVE_VECTORCALL) == 0) return;
  without_vectorcall.push_back(type);
  type->tp_flags &= ~Py_TPFLAGS_HAVE_VECTORCALL;
}

void install(Callable& callable) {
  const python::MethodHandler handler{observe, &callable, false};
  PyObject* const object = callable.object;
  // Whether a call is an op must not depend on an earlier session.
  callable.trial_calls_left = Callable::kTrialCalls;
  callable.has_returned_array = false;
  switch (callable.hook) {
    case Callable::Hook::kMethodTable: python::hook_method(extension_patches, object, handler); break;
    case Callable::Hook::kVectorcall:
      if (void** const pointer = vectorcall_pointer(object)) {
        void* const hook = python::hook_for(*pointer, Convention::kVectorcall, handler, object);
        if (hook != nullptr) extension_patches.set_in_object(pointer, hook);
      }
      break;
    case Callable::Hook::kSharedCall:
      hook_slot(Py_TYPE(object), type_slot<&PyTypeObject::tp_call>, Convention::kTupleAndDict,
                {handle_shared_call, nullptr, false});
      break;
    case Callable::Hook::kCallSlot:
      hook_slot(callable.owner, type_slot<&PyTypeObject::tp_call>, Convention::kTupleAndDict, handler);
      disable_vectorcall(callable.owner);
      break;
    case Callable::Hook::kInitSlot:
      hook_slot(callable.owner, type_slot<&PyTypeObject::tp_init>, Convention::kInit, handler);
      break;
  }
}

void install_from(size_t first) {
  for (size_t at = first; at < callables.size(); ++at) {
    try {
      install(callables[at]);
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a read-only table is left alone
    }
  }
}

// Unlike a finder on `sys.meta_path`, this adds no frame to an import, and sees modules loaded by path.
PyObject* handle_exec_dynamic(const void* /*context*/, const Invocation& invocation) {
  PyObject* const result = invocation.call();
  if (result == nullptr || import_listener == nullptr) return result;
  Interruption interruption;
  try {
    const ProfilerTime profiler_time(ThreadState::current());
    const python::Ref listener = python::Ref::share(import_listener);
    interruption.check(PyObject_CallOneArg(listener.get(), invocation.args[0]));
  } catch (const std::exception&) {
    Session::instance().note_lost_call();
  }
  return interruption.raise_or_return(result);
}

}  // namespace

void attach(PyObject* exec_dynamic, PyObject* on_import) {
  if (import_listener != nullptr) return;
  import_listener = Py_NewRef(on_import);
  python::hook_method(extension_patches, exec_dynamic, {handle_exec_dynamic, nullptr, false});
  install_from(0);
}

void detach() {
  Py_CLEAR(import_listener);
  extension_patches.restore();
  for (PyTypeObject* type : std::exchange(without_vectorcall, {}))
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

void add_extension(PyObject* module, std::string_view path, Extension extension) {
  const size_t known = callables.size();
  find_callables(module, path, extensions.emplace_back(std::move(extension)), callables);
  for (size_t at = known; at < callables.size(); ++at) {
    if (callables[at].hook != Callable::Hook::kSharedCall) continue;
    const auto key = key_of_function(callables[at].object);
    if (sharing_a_call.find(key) == nullptr) sharing_a_call.insert(key, &callables[at]);
  }
  if (import_listener != nullptr) install_from(known);
}

}  // namespace opprof::compiled
