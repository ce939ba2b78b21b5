#include "adapters/cpython/costly_lines.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/interpreter_variables.h"
#include "adapters/cpython/muted_warnings.h"
#include "adapters/cpython/ref.h"
#include "core/profiler_time.h"

namespace opprof::python {
namespace {

// The time since the last look goes to the line whose op ends next, so cheap ops cost one read of the clock.
constexpr int64_t kLookEveryNs = 200'000;
constexpr int64_t kCostlyLineNs = 1'000'000;
constexpr size_t kMostTalliedLines = 16'384;

struct LineTally {
  int64_t time_ns = 0;
  int64_t keep_at_ns = kCostlyLineNs;
};

// Under the GIL. Never destroyed: Python is gone by then.
struct LineWatch {
  Ref keep;
  uint32_t epoch = 0;
  std::map<std::pair<const void*, int>, LineTally> lines;
};
LineWatch& line_watch = *new LineWatch;  // NOLINT(bugprone-throwing-static-initialization)
SingleWriter<int64_t> watched_since_ns;

bool is_comprehension(const PyCodeObject* code) {
  constexpr std::array kNames{"<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>"};
  return std::any_of(kNames.begin(), kNames.end(), [code](const char* name) {
    return PyUnicode_CompareWithASCIIString(code->co_name, name) == 0;
  });
}

// A comprehension's statement also reads the variables of the function around it.
bool copy_visible_variables(const RunningFrame& frame, PyObject* variables) {
  const RunningFrame outer = is_comprehension(frame.code) ? caller_of(frame) : RunningFrame{};
  const bool has_outer = outer.handle != nullptr && globals_of(outer) == globals_of(frame);
  return (!has_outer || copy_visible_variables(outer, variables)) && copy_variables(frame, variables);
}

// The standard library's frames do not count: `keep` calls it too.
bool has_users_frame(PyObject* traceback) {
  return has_frame_of(traceback, [](CodeOwner owner) { return owner.origin == CodeOwner::kUser; });
}

// A signal handler may run inside `keep`, and what it raises belongs to the program.
void pass_on_interruption() {
  auto error = std::make_unique<HeldError>(HeldError::take());
  const bool is_programs = !error->is_a(PyExc_Exception) ||
                           (!error->is_a(PyExc_RecursionError) && has_users_frame(error->traceback()));
  if (!is_programs || !is_main_thread()) return;
  const auto raise = [](void* held) {
    std::unique_ptr<HeldError>(static_cast<HeldError*>(held))->raise();
    return -1;
  };
  HeldError* const held = error.release();
  if (Py_AddPendingCall(raise, held) != 0) error.reset(held);
}

// Returns the line's time at which to do it again, or 0 if it failed.
int64_t keep_values(ThreadState& thread, const RunningFrame& frame, int line, int64_t time_ns) {
  const ProfilerTime profiler_time(thread);
  const ProfilerAllocations allocations;
  const Ownership hides_ops(thread.owners(), kEveryFrame, true);
  const MutedWarnings muted;
  // A collection would run the program's finalizers in the middle of its op.
  const bool was_collecting = PyGC_Disable() != 0;
  const Ref variables(PyDict_New());
  const Ref next(variables && copy_visible_variables(frame, variables.get())
                     ? PyObject_CallFunction(line_watch.keep.get(), "OiLOO", frame.code->co_filename, line,
                                             static_cast<long long>(time_ns), variables.get(),
                                             globals_of(frame))
                     : nullptr);
  if (was_collecting) PyGC_Enable();
  if (next) return PyLong_AsLongLong(next.get());
  pass_on_interruption();
  return 0;
}

void charge_running_line(ThreadState& thread, int64_t elapsed_ns) {
  const Session& session = thread.session();
  if (!line_watch.keep || PyErr_Occurred() != nullptr) return;
  const void* const users = find_caller(session, 1).frame;
  if (users == nullptr) return;
  RunningFrame frame = innermost_frame();
  while (frame.handle != users) frame = caller_of(frame);

  const bool is_new_session = std::exchange(line_watch.epoch, session.epoch()) != session.epoch();
  if (is_new_session || line_watch.lines.size() >= kMostTalliedLines) line_watch.lines.clear();
  const std::pair<const void*, int> key{frame.code, PyCode_Addr2Line(frame.code, frame.offset)};
  LineTally& tally = line_watch.lines[key];
  const int64_t time_ns = tally.time_ns += elapsed_ns;
  if (time_ns < tally.keep_at_ns) return;
  // Another thread may change the map meanwhile.
  const int64_t next_ns = keep_values(thread, frame, key.second, time_ns);
  line_watch.lines[key].keep_at_ns = next_ns > 0 ? next_ns : 4 * time_ns;
}

}  // namespace

void watch_costly_lines(PyObject* keep) {
  line_watch.keep = Ref::share(keep);
  watched_since_ns.set(Session::instance().clock().now_ns());
}

void look_for_costly_line(const Session& session) {
  thread_local int64_t looked_at_ns = 0;
  const int64_t elapsed_ns = session.clock().now_ns() - std::max(looked_at_ns, watched_since_ns.get());
  if (elapsed_ns < kLookEveryNs || !session.is_recording() || is_finalizing()) return;
  try {
    ThreadState& thread = ThreadState::current();
    // Inside another op, its time has yet to be charged, and its library may hold locks.
    if (thread.open_calls() != 0 || thread.is_in_extra_work() || innermost_own_frame().handle == nullptr)
      return;
    struct HeldGil {
      PyGILState_STATE state = PyGILState_Ensure();
      ~HeldGil() {
        if (!is_finalizing()) PyGILState_Release(state);
      }
    } const gil;
    charge_running_line(thread, elapsed_ns);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // With no memory for the tally, the line's findings stay estimates.
  }
  looked_at_ns = session.clock().now_ns();
}

}  // namespace opprof::python
