#include "adapters/numpy/hooks/callable_hooks.h"

#include <stdexcept>

#include "adapters/cpython/method_hooks.h"
#include "adapters/numpy/hooks/observe.h"
#include "adapters/numpy/hooks/ufunc_specs.h"
#include "base/flat_map.h"
#include "core/session.h"
#include "opprof_slot_table.hpp"

namespace opprof::numpy {
namespace {

using python::Convention;
using python::Invocation;

using CallableKey = AddressKey<PyObject*>;

struct Hooked {
  vectorcallfunc original = nullptr;
  // A dispatcher has only the first. A ufunc's are made when first used.
  mutable std::array<const OpSpec*, kUfuncMethodNames.size()> specs{};
  mutable const char* trusted_library = nullptr;
  python::Ref keep_alive;  // dispatchers only: a ufunc must be free to die, and tells us when it does
};

// Never destroyed: Python is gone by then.
auto& hooked = *new FlatMap<CallableKey, Hooked>;
bool is_watching_ufuncs = false;

// What `hooked` says of the latest callables, in one load where that takes four.
struct RecentCallable {
  CallableKey signature{};
  vectorcallfunc original = nullptr;
  const OpSpec* spec = nullptr;
};
SlotTable<RecentCallable, 64> recent;

// One for each of the two types, for a caller that copied our hook and calls it after the stop.
vectorcallfunc last_ufunc_original = nullptr;
vectorcallfunc last_dispatcher_original = nullptr;

vectorcallfunc& vectorcall_of(PyObject* object) {
  return *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(object) +
                                            Py_TYPE(object)->tp_vectorcall_offset);
}

[[gnu::noinline]] PyObject* observe_method(const Hooked& entry, UfuncMethod method,
                                           const Invocation& invocation) {
  const OpSpec*& spec = entry.specs[static_cast<size_t>(method)];
  if (spec == nullptr) {
    try {
      spec = &spec_of_ufunc(*reinterpret_cast<Ufunc*>(invocation.self), method, entry.trusted_library);
    } catch (const std::exception&) {
      Session::instance().note_lost_call();
      return invocation.call();
    }
  }
  return observe(*spec, invocation);
}

Invocation vectorcall(vectorcallfunc original, PyObject* callable, PyObject* const* args,
                      size_t count_and_flag, PyObject* names) {
  return {Convention::kVectorcall, false, reinterpret_cast<void*>(original), callable, args,
          count_and_flag,          names};
}

[[gnu::noinline]] PyObject* look_up_and_observe(PyObject* callable, PyObject* const* args,
                                                size_t count_and_flag, PyObject* names) {
  const Hooked* entry = hooked.find({callable});
  if (entry == nullptr) {
    const bool is_ufunc = Py_IS_TYPE(callable, np.ufunc_type);
    return (is_ufunc ? last_ufunc_original : last_dispatcher_original)(callable, args, count_and_flag, names);
  }
  if (entry->specs[0] != nullptr)
    recent.slot_for(CallableKey{callable}) = {{callable}, entry->original, entry->specs[0]};
  return observe_method(*entry, UfuncMethod::kCall,
                        vectorcall(entry->original, callable, args, count_and_flag, names));
}

[[gnu::flatten]] PyObject* vectorcall_hook(PyObject* callable, PyObject* const* args, size_t count_and_flag,
                                           PyObject* names) {
  const RecentCallable* const known = recent.find(CallableKey{callable});
  if (known == nullptr) return look_up_and_observe(callable, args, count_and_flag, names);
  return observe(*known->spec, vectorcall(known->original, callable, args, count_and_flag, names));
}

const Hooked* hook(PyObject* object, vectorcallfunc& last_original) {
  if (const Hooked* known = hooked.find({object})) return known;
  vectorcallfunc& pointer = vectorcall_of(object);
  if (pointer == nullptr || !is_watching_ufuncs) return nullptr;
  if (pointer != vectorcall_hook) last_original = pointer;
  Hooked entry;
  entry.original = last_original;
  if (Py_IS_TYPE(object, np.dispatcher_type)) entry.keep_alive = python::Ref::share(object);
  const Hooked* added = &hooked.insert({object}, std::move(entry));
  pointer = vectorcall_hook;
  return added;
}

// For a ufunc that turns up while the program runs. `object` may be null.
const Hooked* adopt(PyObject* object) noexcept {
  if (object == nullptr || !Py_IS_TYPE(object, np.ufunc_type)) return nullptr;
  try {
    return hook(object, last_ufunc_original);
  } catch (const std::exception&) {
    Session::instance().note_lost_call();
    return nullptr;
  }
}

PyObject* handle_method(const void* method, const Invocation& invocation) {
  const Hooked* entry = adopt(invocation.self);
  if (entry == nullptr) return invocation.call();
  const auto index = static_cast<const char* const*>(method) - kUfuncMethodNames.data();
  return observe_method(*entry, static_cast<UfuncMethod>(index), invocation);
}

PyObject* handle_frompyfunc(const void* /*context*/, const Invocation& invocation) {
  PyObject* made = invocation.call();
  adopt(made);
  return made;
}

destructor original_dealloc = nullptr;

void dealloc_hook(PyObject* ufunc) {
  hooked.erase({ufunc});
  recent.slot_for(CallableKey{ufunc}) = {};
  original_dealloc(ufunc);
}

ternaryfunc original_call = nullptr;

// Without this flag Python calls every ufunc through its type, which shows us those that are in no module.
void allow_direct_calls(bool is_allowed) {
  np.ufunc_type->tp_flags &= ~Py_TPFLAGS_HAVE_VECTORCALL;
  if (is_allowed) np.ufunc_type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
}

// A call through the type costs about 25 ns more, which a tight loop would feel.
bool calls_are_frequent() {
  constexpr int kCalls = 256;
  constexpr int64_t kWithinNs = 2'500'000;
  static unsigned calls = 0;
  static int64_t since_ns = 0;
  if (++calls % kCalls != 0) return false;
  const int64_t now_ns = Session::instance().clock().now_ns();
  const int64_t began_ns = std::exchange(since_ns, now_ns);
  return began_ns > Session::instance().began_at_ns() && now_ns - began_ns < kWithinNs;
}

// Numba calls its ufuncs this way in any case.
PyObject* call_hook(PyObject* ufunc, PyObject* args, PyObject* kwargs) {
  adopt(ufunc);
  if (calls_are_frequent()) allow_direct_calls(true);
  return original_call(ufunc, args, kwargs);
}

// Wraps the entry of NumPy's C API by which other packages make ufuncs.
template <size_t kEntry, class... Extra>
struct Constructor {
  using Function = PyObject* (*)(void*, void*, void*, int, int, int, int, const char*, const char*, int,
                                 Extra...);
  static inline Function original = nullptr;

  static PyObject* make(void* loops, void* data, void* types, int loop_count, int inputs, int outputs,
                        int identity, const char* name, const char* doc, int unused, Extra... extra) {
    PyObject* made =
        original(loops, data, types, loop_count, inputs, outputs, identity, name, doc, unused, extra...);
    adopt(made);
    return made;
  }

  static void wrap(python::Patches& patches) {
    if (original == nullptr) original = reinterpret_cast<Function>(np.ufunc_api[kEntry]);
    patches.set(&np.ufunc_api[kEntry], reinterpret_cast<void*>(&make));
  }
};

void hook_attribute(python::Patches& patches, PyObject* owner, const char* name,
                    const python::MethodHandler& handler) {
  const python::Ref attribute(PyObject_GetAttrString(owner, name));
  if (attribute && python::hook_method(patches, attribute.get(), handler)) return;
  PyErr_Clear();
  throw std::runtime_error(std::string(name) + " is not a C function of a known kind");
}

}  // namespace

void watch_ufuncs(python::Patches& patches) {
  if (original_dealloc == nullptr) {
    original_dealloc = np.ufunc_type->tp_dealloc;
    original_call = np.ufunc_type->tp_call;
  }
  patches.set(&np.ufunc_type->tp_dealloc, &dealloc_hook);
  is_watching_ufuncs = true;
  patches.set(&np.ufunc_type->tp_call, &call_hook);
  allow_direct_calls(false);
  Constructor<1>::wrap(patches);
  Constructor<31, const char*>::wrap(patches);
  Constructor<42, const char*, PyObject*>::wrap(patches);
  hook_attribute(patches, np.core_module, "frompyfunc", {handle_frompyfunc, nullptr, false});
  for (size_t method = 1; method < kUfuncMethodNames.size(); ++method) {
    const char* const* name = &kUfuncMethodNames[method];
    hook_attribute(patches, reinterpret_cast<PyObject*>(np.ufunc_type), *name,
                   {handle_method, static_cast<const void*>(name), false});
  }
}

void hook_ufuncs_in(PyObject* module, const char* trusted_library) {
  PyObject* const globals = PyModule_Check(module) ? PyModule_GetDict(module) : nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; globals != nullptr && PyDict_Next(globals, &at, nullptr, &value) != 0;) {
    const Hooked* entry = adopt(value);
    if (entry == nullptr || trusted_library == nullptr || entry->trusted_library != nullptr) continue;
    // Someone may have put a ufunc of their own into the module.
    if (reinterpret_cast<Ufunc*>(value)->object != nullptr) continue;
    entry->trusted_library = trusted_library;
    entry->specs = {};
    recent.clear();
  }
}

void hook_dispatcher(PyObject* object, const OpSpec& spec) {
  if (!Py_IS_TYPE(object, np.dispatcher_type)) return;
  if (const Hooked* entry = hook(object, last_dispatcher_original)) entry->specs[0] = &spec;
}

void unhook_callables() {
  if (std::exchange(is_watching_ufuncs, false)) allow_direct_calls(true);
  recent.clear();
  const auto released = std::exchange(hooked, {});
  released.for_each([](const CallableKey& key, const Hooked& entry) {
    vectorcallfunc& pointer = vectorcall_of(key.address);
    if (pointer == vectorcall_hook) pointer = entry.original;
  });
}

}  // namespace opprof::numpy
