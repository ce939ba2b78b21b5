#pragma once

#include "adapters/cpython/callers.h"
#include "adapters/cpython/ref.h"

namespace opprof::compiled {

// Where a hook runs Python code of its own, that code's errors are dropped. But a signal handler may run
// there too, and what it raises belongs to the program.
class Interruption {
 public:
  // Takes the result of a call into Python, which is null if it raised.
  python::Ref check(PyObject* result) {
    if (result != nullptr) return python::Ref(result);
    python::HeldError error = python::HeldError::take();
    // This is how a class, even one written in Python, says that it has no `shape` or `dtype`.
    if (error && (error.is_a(PyExc_AttributeError) || error.is_a(PyExc_NotImplementedError))) return {};
    if (error && (!error.is_a(PyExc_Exception) || python::passes_through_user_code(error.traceback()))) {
      error_ = std::move(error);
    }
    return {};
  }

  explicit operator bool() const { return static_cast<bool>(error_); }

  // The result is dropped as the interpreter would drop it, had the handler run just after the call.
  PyObject* raise_or_return(PyObject* result) {
    if (!error_) return result;
    Py_XDECREF(result);
    error_.raise();
    return nullptr;
  }

 private:
  python::HeldError error_;
};

}  // namespace opprof::compiled
