// What is known about a compiled function, method or callable object.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "adapters/arrays/op_spec.h"
#include "adapters/arrays/values.h"
#include "adapters/cpython/ref.h"

namespace opprof::compiled {

using arrays::ascii_of;

// What the Python package says about a callable, beyond what the general rules find.
struct Recipe {
  enum class Kind : uint8_t {
    kByOperands,        // a call is an op if an array goes in or comes out
    kAlways,            // every call is an op
    kUnlessOverridden,  // every call is an op, unless it goes to a `__torch_function__`
    kJit,               // every call is an op, and may begin by compiling
    kRunMarker,         // no op: a JIT calls it when it has compiled and begins to run
    kIgnored,
  };

  Kind kind = Kind::kByOperands;
  std::string name;                               // empty for the usual one
  const arrays::OpSpec* spec = nullptr;           // if it has a cost model
  const arrays::OpSpec* backward_spec = nullptr;  // for a transform that is called with `forward=False`
  python::Ref runtime;                            // for an asynchronous JIT; see jit.h
};

// An extension module. It is never freed, and neither are its callables.
struct Extension {
  std::string library;
  std::string prefix;                                  // of its functions' names
  std::map<std::string, Recipe, std::less<>> recipes;  // by "function" or "Class.method"
  bool hooks_only_recipes = false;
  bool imports_numpy = false;
};

struct Callable {
  // Which function pointer is replaced.
  enum class Hook : uint8_t {
    kMethodTable,  // a built-in function or method, as C, pybind11 and older Cython make them
    kVectorcall,   // Cython's and nanobind's functions
    kSharedCall,   // the `tp_call` that f2py's or fused Cython's functions share
    kCallSlot,     // the `tp_call` of a class of callable objects
    kInitSlot,
  };

  // A call with no array among its arguments is timed only in case it returns one, which costs more than a
  // tiny call does. That stops once a callable has made this many such calls without ever returning an array.
  static constexpr uint8_t kTrialCalls = 100;

  // The name that its rows have. `self` is the object that is called or constructed.
  OpId op_for(PyObject* self, const char* category = "compiled");

  // Whether the jitted function `self` comes with the JIT itself.
  bool is_helper_of_library(PyObject* self) const;

  Hook hook;
  Recipe::Kind kind;
  uint8_t trial_calls_left = kTrialCalls;
  bool has_returned_array = false;
  bool last_returned_array = false;
  OpId op = 0;  // once it is known
  const Recipe* recipe;
  const Extension* extension;
  PyObject* object;     // for a slot, the class
  PyObject* name;       // in its module or class
  PyTypeObject* owner;  // the class, or null
};

// Without its module.
inline std::string_view class_name(const PyTypeObject* type) {
  const std::string_view name = type->tp_name;
  return name.substr(name.rfind('.') + 1);
}

}  // namespace opprof::compiled
