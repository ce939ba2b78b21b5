// clang-format off
#include "adapters/cpython/private_headers.h"
// clang-format on
#include "adapters/cpython/interpreter.h"

#include <cstring>

#include "base/hash.h"

namespace opprof::python {

#ifdef OPPROF_KNOWS_INTERPRETER
namespace {

RunningFrame first_complete(PrivateFrame* frame) {
#if PY_VERSION_HEX >= 0x030B0000
  while (frame != nullptr && _PyFrame_IsIncomplete(frame)) frame = frame->previous;
#endif
  if (frame == nullptr) return {};
  return {frame, code_of(*frame), static_cast<int>(offset_of(*frame))};
}

RunningFrame innermost_frame_of(const PyThreadState* thread) {
  return first_complete(*innermost_frame_slot(thread, *thread));
}

PrivateFrame& fields_of(const RunningFrame& frame) { return *static_cast<PrivateFrame*>(frame.handle); }

const _gil_runtime_state* watched_gil = nullptr;

struct ContextSearch {
  bool (*is_wanted)(PyObject*);
  PyObject* found = nullptr;
};

// A context's map is an immutable tree, and a traversal only reads it. PyContextVar_Get would change
// reference counts, which needs the GIL.
int search_map(PyObject* object, void* data) {
  auto& search = *static_cast<ContextSearch*>(data);
  const PyTypeObject* const type = Py_TYPE(object);
  const bool is_node =
      (type->tp_flags & Py_TPFLAGS_HEAPTYPE) == 0 && std::strncmp(type->tp_name, "hamt", 4) == 0;
  if (is_node) return type->tp_traverse(object, search_map, data);
  if (search.is_wanted(object)) search.found = object;
  return search.found != nullptr ? 1 : 0;
}

}  // namespace

const char* unsupported_interpreter() { return nullptr; }

RunningFrame innermost_frame() { return innermost_frame_of(PyThreadState_Get()); }

RunningFrame innermost_own_frame() {
  const PyThreadState* const thread = PyGILState_GetThisThreadState();
  return thread != nullptr ? innermost_frame_of(thread) : RunningFrame{};
}

PyObject* find_in_own_context(bool (*is_wanted)(PyObject*)) {
  const PyThreadState* const thread = PyGILState_GetThisThreadState();
  if (thread == nullptr || thread->context == nullptr) return nullptr;
  ContextSearch search{is_wanted};
  PyContext_Type.tp_traverse(thread->context, search_map, &search);
  return search.found;
}

RunningFrame caller_of(const RunningFrame& frame) { return first_complete(previous_of(fields_of(frame))); }

PyObject* globals_of(const RunningFrame& frame) { return fields_of(frame).f_globals; }

PyObject* first_local(const RunningFrame& frame) { return local_of(fields_of(frame), 0); }

// It reads no code object, each of which would be a cache miss.
uint64_t hash_of_frames(const RunningFrame& innermost, const void* code, uint64_t (*identify)(const void*)) {
  uint64_t hash = 0;
  for (auto* frame = static_cast<PrivateFrame*>(innermost.handle); frame != nullptr;
       frame = previous_of(*frame)) {
    const void* const own_code = code_of(*frame);
    hash =
        mix(hash, reinterpret_cast<uintptr_t>(own_code) + (static_cast<uint64_t>(offset_of(*frame)) << 44U));
    if (own_code == code) hash = mix(hash, identify(first_local({frame, nullptr, 0})));
  }
  return hash;
}

void GilWatch::calibrate() {
  watched_gil = find_gil();
  if (watched_gil != nullptr) switch_count_ = &watched_gil->switch_number;
}

bool GilWatch::had_it_last() {
  if (watched_gil == nullptr) return false;
  const auto* const holder = reinterpret_cast<const void* const*>(&watched_gil->last_holder);
  return __atomic_load_n(holder, __ATOMIC_RELAXED) == PyGILState_GetThisThreadState();
}

#else

const char* unsupported_interpreter() {
#ifdef Py_GIL_DISABLED
  return "Python " PY_VERSION " is a free-threaded build, and opprof can only profile one that has the GIL.";
#else
  return "Python " PY_VERSION " is newer than this opprof, which profiles 3.10 to 3.15. Upgrade opprof.";
#endif
}

RunningFrame innermost_frame() { return {}; }
RunningFrame innermost_own_frame() { return {}; }
RunningFrame caller_of(const RunningFrame& /*frame*/) { return {}; }
PyObject* globals_of(const RunningFrame& /*frame*/) { return nullptr; }
PyObject* first_local(const RunningFrame& /*frame*/) { return nullptr; }
PyObject* find_in_own_context(bool (* /*is_wanted*/)(PyObject*)) { return nullptr; }
uint64_t hash_of_frames(const RunningFrame& /*innermost*/, const void* /*code*/,
                        uint64_t (* /*identify*/)(const void*)) {
  return 0;
}
void GilWatch::calibrate() {}
bool GilWatch::had_it_last() { return false; }

#endif

// Not `threading.main_thread().ident`, which gevent replaces.
bool is_main_thread() {
#ifdef OPPROF_KNOWS_INTERPRETER
  return _PyOS_IsMainThread() != 0;
#else
  return false;
#endif
}

bool other_threads_exist() {
  PyThreadState* const newest = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
  return newest != PyThreadState_Get() || PyThreadState_Next(newest) != nullptr;
}

}  // namespace opprof::python
