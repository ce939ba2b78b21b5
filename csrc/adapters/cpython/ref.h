#pragma once

#include <Python.h>

#include <utility>

namespace opprof::python {

// At exit CPython unwinds a daemon thread's stack without the GIL. Its destructors must leave Python alone.
inline bool is_finalizing() {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing() != 0;
#else
  return _Py_IsFinalizing() != 0;
#endif
}

// An owned reference that, unlike pybind11::object, is safe in such a thread.
class Ref {
 public:
  Ref() = default;
  explicit Ref(PyObject* owned) : object_(owned) {}
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref&& other) noexcept {
    Ref taken(std::move(other));
    std::swap(object_, taken.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr && !is_finalizing()) Py_DECREF(object_);
  }

  static Ref share(PyObject* borrowed) { return Ref(Py_XNewRef(borrowed)); }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

 private:
  PyObject* object_ = nullptr;
};

// An exception taken out of the interpreter, so that Python can be called again.
class HeldError {
 public:
  static HeldError take() {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    HeldError error;
    error.type_ = Ref(type);
    error.value_ = Ref(value);
    error.traceback_ = Ref(traceback);
    return error;
  }

  explicit operator bool() const { return static_cast<bool>(type_); }
  bool is_a(PyObject* type) const { return PyErr_GivenExceptionMatches(type_.get(), type) != 0; }
  PyObject* traceback() const { return traceback_.get(); }
  void raise() { PyErr_Restore(type_.release(), value_.release(), traceback_.release()); }

 private:
  Ref type_;
  Ref value_;
  Ref traceback_;
};

// Clears the current exception while it lives, and then sets it again.
class ErrorSetAside {
 public:
  explicit ErrorSetAside(bool is_set) : error_(is_set ? HeldError::take() : HeldError()) {}
  ErrorSetAside(const ErrorSetAside&) = delete;
  ErrorSetAside& operator=(const ErrorSetAside&) = delete;
  ~ErrorSetAside() {
    if (error_) error_.raise();
  }

 private:
  HeldError error_;
};

}  // namespace opprof::python
