// The numbers that stand for names in the C API.
#include "api/boundary.h"
#include "platform/system.h"

namespace opprof::api {
namespace {

struct Names {
  Names() { system::lock_during_forks<Names>(mutex); }

  std::mutex mutex;
  Interner<Frame> sources{PathInterner<Frame>::kCapacity};
  PathInterner<std::string> subscopes;
};

// Never destroyed: threads may outlive main.
Names& names() {
  static auto& all = *new Names;
  return all;
}

}  // namespace

StackId stack_of(opprof_source source) {
  std::unique_lock lock(names().mutex);
  if (source > names().sources.size()) return 0;
  const Frame frame = names().sources[source];
  lock.unlock();
  return Session::instance().extend_stack(0, frame);
}

ScopeId scope_of(opprof_subscope subscope, ScopeId outer) {
  std::unique_lock lock(names().mutex);
  if (!names().subscopes.has(subscope)) return outer;
  const std::vector<std::string> path = names().subscopes.steps_of(subscope);
  lock.unlock();
  for (const std::string& name : path) {
    outer = Session::instance().extend_scope(outer, name);
    if (outer == 0) break;
  }
  return outer;
}

}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

opprof_op opprof_define_library_op(const char* library, const char* name, const char* category) {
  opprof_init();
  if (library == nullptr || *library == '\0') library = "engine";
  return guarded(
      [&] { return Session::instance().intern_op({text_of(name), text_of(category), text_of(library)}); });
}

opprof_op opprof_define_op(const char* name, const char* category) {
  return opprof_define_library_op(nullptr, name, category);
}

opprof_dtype opprof_define_dtype(const char* name) {
  return guarded([&] { return Session::instance().intern_dtype(text_of(name)); });
}

opprof_counter opprof_define_counter(const char* name) {
  return guarded([&] { return Session::instance().intern_counter(text_of(name)); });
}

opprof_labels opprof_define_labels(opprof_labels others, const char* name, const char* value) {
  return guarded([&] { return Session::instance().extend_labels(others, {text_of(name), text_of(value)}); });
}

opprof_source opprof_define_source(const char* file, int line, const char* function) {
  return guarded([&] {
    const std::scoped_lock lock(names().mutex);
    return names().sources.intern({text_of(file), text_of(function), std::max(line, 0)});
  });
}

opprof_subscope opprof_define_subscope(opprof_subscope outer, const char* name) {
  return guarded([&] {
    const std::scoped_lock lock(names().mutex);
    return names().subscopes.extend(outer, text_of(name));
  });
}
