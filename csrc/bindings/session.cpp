#include "core/session.h"

#include "adapters/cpython/callers.h"
#include "adapters/cpython/costly_lines.h"
#include "adapters/cpython/embedder.h"
#include "bindings/bindings.h"
#include "core/file/profile_file.h"

namespace py = pybind11;
using py::literals::operator""_a;

namespace opprof {

void bind_session(py::module_& module) {
  module.attr("AUTO_RERUN") = Options::kAutoRerun;
  module.def("unsupported_interpreter", []() -> std::optional<std::string> {
    const char* const reason = python::unsupported_interpreter();
    return reason != nullptr ? std::optional<std::string>(reason) : std::nullopt;
  });
  module.def("start", [] {
    python::watch_code_objects();
    Session::instance().start();
  });
  module.def("stop", [] {
    Session::instance().stop();
    python::unwatch_code_objects();
  });
  module.def("pause", [] { ThreadState::current().pause(); });
  module.def("resume", [] { ThreadState::current().resume(); });
  module.def("epoch", [] { return Session::instance().epoch(); });
  module.def("has_records", [] { return Session::instance().has_records(); });
  module.def("is_stopped", [] { return Session::instance().is_stopped(); });
  module.def(
      "set_option",
      [](const std::string& name, int value) {
        return set_option(Session::instance().options(), name, value);
      },
      "name"_a, "value"_a);
  module.def(
      "add_note", [](const py::str& note) { Session::instance().add_note(python::to_utf8(note.ptr())); },
      "note"_a);
  module.def(
      "profile_json",
      [](const py::typing::Dict<py::int_, py::str>& thread_names) {
        Snapshot snapshot = Session::instance().snapshot();
        for (ThreadSummary& thread : snapshot.threads) {
          const py::int_ os_id(thread.os_id);
          if (thread_names.contains(os_id)) thread.name = python::to_utf8(py::str(thread_names[os_id]).ptr());
        }
        return to_json(snapshot);
      },
      "thread_names"_a);
  module.def("forget_call_sites", python::forget_call_sites);
  module.def(
      "watch_costly_lines", [](const py::object& keep) { python::watch_costly_lines(keep.ptr()); }, "keep"_a);
}

}  // namespace opprof
