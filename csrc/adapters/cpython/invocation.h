// A call from Python to a C function, in any of CPython's calling conventions.
#pragma once

#include <Python.h>

#include <vector>

#include "adapters/cpython/ref.h"

namespace opprof::python {

enum class Convention : uint8_t {
  kVectorcall,
  kNoneOrOne,  // METH_NOARGS, METH_O and mp_subscript
  kTuple,
  kTupleAndDict,
  kFast,
  kFastAndNames,
  kUnbound,  // `function` is an object, which takes `self` as its first argument
  kAssign,   // mp_ass_subscript; success gives None
  kInit,     // tp_init; success gives None
};

// A method table stores every convention as one type. Casting through `void (*)()` avoids a warning.
template <class Function>
PyCFunction as_c_function(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

// All of its references are borrowed.
struct Invocation {
  Convention convention;
  bool self_is_first = false;  // whether `self` counts as the first argument, as an array's does
  void* function;
  PyObject* self;
  PyObject* const* args = nullptr;
  size_t count_and_flag = 0;  // as vectorcall passes it
  PyObject* names = nullptr;  // of the keywords that follow `args`
  PyObject* tuple = nullptr;  // that holds `args`
  PyObject* dict = nullptr;

  // CPython has one flag in the high bits, and nanobind adds its own.
  size_t count() const { return static_cast<uint32_t>(count_and_flag); }
  size_t positional_count() const { return count() + (self_is_first ? 1 : 0); }

  PyObject* positional(size_t position) const {
    if (!self_is_first) return args[position];
    return position == 0 ? self : args[position - 1];
  }

  // Calls `visit(name, value)`.
  template <class Visit>
  void for_each_keyword(const Visit& visit) const {
    if (names != nullptr) {
      PyObject* const* values = args + count();
      for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(names); ++at)
        visit(PyTuple_GET_ITEM(names, at), values[at]);
    } else if (dict != nullptr) {
      PyObject* name = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &value) != 0;) visit(name, value);
    }
  }

  PyObject* call() const {
    if (convention != Convention::kVectorcall) return call_method();
    return reinterpret_cast<vectorcallfunc>(function)(self, args, count_and_flag, names);
  }

  PyObject* call_method() const {
    const auto size = static_cast<Py_ssize_t>(count());
    switch (convention) {
      case Convention::kNoneOrOne:
        return reinterpret_cast<PyCFunction>(function)(self, size == 0 ? nullptr : args[0]);
      case Convention::kTuple: return reinterpret_cast<PyCFunction>(function)(self, tuple);
      case Convention::kTupleAndDict:
        return reinterpret_cast<PyCFunctionWithKeywords>(function)(self, tuple, dict);
      case Convention::kFast: return reinterpret_cast<_PyCFunctionFast>(function)(self, args, size);
      case Convention::kFastAndNames:
        return reinterpret_cast<_PyCFunctionFastWithKeywords>(function)(self, args, size, names);
      case Convention::kUnbound: return call_unbound();
      case Convention::kInit:
        return none_unless_failed(reinterpret_cast<initproc>(function)(self, tuple, dict));
      // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): an assignment has two arguments.
      default: return none_unless_failed(reinterpret_cast<objobjargproc>(function)(self, args[0], args[1]));
    }
  }

  static PyObject* none_unless_failed(int status) { return status >= 0 ? Py_NewRef(Py_None) : nullptr; }

  [[gnu::noinline]] PyObject* call_unbound() const {
    const Ref bound(PyMethod_New(static_cast<PyObject*>(function), self));
    return bound ? PyObject_Vectorcall(bound.get(), args, count(), names) : nullptr;
  }
};

// A copy of an invocation with replaced arguments, which it keeps alive.
class RewrittenInvocation {
 public:
  // `rewrite(value)` returns the replacement as a Ref. On failure it returns false with an exception set.
  template <class Rewrite>
  bool assign(const Invocation& original, const Rewrite& rewrite) {
    bool complete = true;
    const auto keep = [&](PyObject* value) {
      PyObject* kept = complete ? held_.emplace_back(rewrite(value)).get() : nullptr;
      complete = kept != nullptr;
      return kept;
    };
    invocation_ = original;
    if (original.self_is_first) invocation_.self = keep(original.self);
    for (size_t at = 0; at < original.count(); ++at) values_.push_back(keep(original.args[at]));
    original.for_each_keyword([&](PyObject* /*name*/, PyObject* value) { values_.push_back(keep(value)); });
    return complete && repack(original);
  }

  PyObject* call() const { return invocation_.call(); }

 private:
  bool repack(const Invocation& original) {
    invocation_.args = values_.data();
    invocation_.count_and_flag = original.count();
    if (original.tuple != nullptr) {
      invocation_.tuple = held_.emplace_back(PyTuple_New(static_cast<Py_ssize_t>(original.count()))).get();
      if (invocation_.tuple == nullptr) return false;
      for (size_t at = 0; at < original.count(); ++at) {
        PyTuple_SET_ITEM(invocation_.tuple, static_cast<Py_ssize_t>(at), Py_NewRef(values_[at]));
      }
    }
    if (original.dict == nullptr) return true;
    invocation_.dict = held_.emplace_back(PyDict_New()).get();
    bool complete = invocation_.dict != nullptr;
    size_t at = original.count();
    original.for_each_keyword([&](PyObject* name, PyObject* /*value*/) {
      complete = complete && PyDict_SetItem(invocation_.dict, name, values_.at(at++)) == 0;
    });
    return complete;
  }

  Invocation invocation_{};
  std::vector<PyObject*> values_;
  std::vector<Ref> held_;
};

}  // namespace opprof::python
