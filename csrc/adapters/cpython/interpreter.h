// The calling thread's frames, read from CPython's private structures: the public API allocates an object for
// each frame.
#pragma once

#include <Python.h>

namespace opprof::python {

// Why this interpreter cannot be profiled, as a sentence, or null if it can.
const char* unsupported_interpreter();

// A running frame. `handle` is null past the outermost.
struct RunningFrame {
  void* handle;
  PyCodeObject* code;
  int offset;  // of the current instruction, in bytes
};

RunningFrame innermost_frame();

// These need no GIL: a thread's own frames and context cannot change while it is in native code.
RunningFrame innermost_own_frame();
RunningFrame caller_of(const RunningFrame& frame);
PyObject* globals_of(const RunningFrame& frame);
// Borrowed, or null. The frame's code must have a local.
PyObject* first_local(const RunningFrame& frame);
// A hash of every running frame's instruction, and of `identify` of the first local of those that run `code`.
uint64_t hash_of_frames(const RunningFrame& innermost, const void* code, uint64_t (*identify)(const void*));
// A value of a context variable, borrowed, or null.
PyObject* find_in_own_context(bool (*is_wanted)(PyObject*));

// Whether this is the thread that runs signal handlers. It needs the GIL.
bool is_main_thread();

// Whether the interpreter has another thread. It needs the GIL.
bool other_threads_exist();

// Tells whether another thread may have held the GIL since it was made.
class GilWatch {
 public:
  // Call once, with the GIL.
  static void calibrate();

  // For code that runs without the GIL. The count stays 0 on an interpreter that does not show it.
  static const unsigned long* switch_count() { return switch_count_; }
  static bool had_it_last();

  bool was_taken() const { return switches_ != *switch_count_ || (lacks_count() && other_threads_exist()); }

 private:
  static bool lacks_count() { return switch_count_ == &kNoSwitches; }

  static constexpr unsigned long kNoSwitches = 0;
  static inline const unsigned long* switch_count_ = &kNoSwitches;
  unsigned long switches_ = *switch_count_;
};

}  // namespace opprof::python
