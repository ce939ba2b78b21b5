#include "adapters/python/callers.h"

#include <frameobject.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "adapters/python/interpreter.h"
#include "adapters/python/ref.h"
#include "core/flat_map.h"

namespace opprof::python {
namespace {

enum class Origin : uint8_t { kUser, kLibrary, kLauncher };

struct SiteKey {
  PyCodeObject* code;
  int offset;  // kAnywhere when no stack is wanted
  StackId inner;

  uint64_t hash() const {
    return mix(reinterpret_cast<uintptr_t>(code), (uint64_t{inner} << 32U) | static_cast<uint32_t>(offset));
  }
  bool operator==(const SiteKey& other) const {
    return code == other.code && offset == other.offset && inner == other.inner;
  }
};

struct Site {
  Origin origin;
  StackId stack;
};

constexpr int kAnywhere = -1000;

// A program that keeps compiling new code must not grow the cache without end.
constexpr size_t kMostSites = 131'072;

struct Sites {
  FlatMap<SiteKey, Site> known;
  std::vector<Ref> codes;  // held, so that an address cannot come to mean other code
  uint32_t epoch = 0;
  std::vector<std::string> library_prefixes{"<frozen importlib"};
  std::string launcher_file;
};

// Never destroyed: Python is gone by then.
Sites& sites = *new Sites;

Origin origin_of(std::string_view file) {
  if (file == sites.launcher_file) return Origin::kLauncher;
  const auto holds_file = [file](const std::string& prefix) {
    // A library's own tests use it as any program does.
    return file.substr(0, prefix.size()) == prefix &&
           file.find("/tests/", prefix.size() - 1) == std::string_view::npos;
  };
  const auto& prefixes = sites.library_prefixes;
  return std::any_of(prefixes.begin(), prefixes.end(), holds_file) ? Origin::kLibrary : Origin::kUser;
}

[[gnu::noinline]] Site learn_site(const SiteKey& key) {
  if (sites.known.size() >= kMostSites) forget_call_sites();
  std::string file = to_utf8(key.code->co_filename);
  Site site{origin_of(file), 0};
  if (site.origin == Origin::kUser && key.offset != kAnywhere) {
    const int line = std::max(0, PyCode_Addr2Line(key.code, key.offset));
    site.stack =
        Session::instance().extend_stack(key.inner, {std::move(file), to_utf8(key.code->co_name), line});
  }
  // Letting go of code can run a finalizer, and so an op that has learnt this site already.
  if (sites.known.find(key) == nullptr) {
    sites.codes.push_back(Ref::share(reinterpret_cast<PyObject*>(key.code)));
    sites.known.insert(key, site);
  }
  return site;
}

Site site_of(const SiteKey& key) {
  const Site* known = sites.known.find(key);
  return known != nullptr ? *known : learn_site(key);
}

}  // namespace

void add_library_prefix(const std::string& prefix) {
  auto& prefixes = sites.library_prefixes;
  if (prefix.empty() || std::find(prefixes.begin(), prefixes.end(), prefix) != prefixes.end()) return;
  prefixes.push_back(prefix);
  forget_call_sites();
}

void set_launcher_file(const std::string& path) {
  sites.launcher_file = path;
  forget_call_sites();
}

Caller find_caller(Session& session, int depth) {
  if (sites.epoch != session.epoch()) {
    sites.epoch = session.epoch();
    forget_call_sites();
  }
  Caller caller;
  for (RunningFrame frame = innermost_frame(); frame.handle != nullptr; frame = caller_of(frame)) {
    const Site site = site_of({frame.code, depth > 0 ? frame.offset : kAnywhere, caller.stack});
    if (site.origin == Origin::kLibrary) continue;
    if (site.origin == Origin::kLauncher) break;
    if (caller.frame == nullptr) caller.frame = frame.handle;
    if (site.stack == 0) break;
    caller.stack = site.stack;
    if (--depth == 0) break;
  }
  return caller;
}

bool only_library_code_runs_since(const void* outer_frame) {
  if (outer_frame == kEveryFrame) return true;
  RunningFrame frame = innermost_frame();
  for (; frame.handle != outer_frame; frame = caller_of(frame)) {
    if (frame.handle == nullptr || site_of({frame.code, kAnywhere, 0}).origin != Origin::kLibrary)
      return false;
  }
  return true;
}

bool passes_through_user_code(PyObject* traceback) {
  if (traceback == nullptr || !PyTraceBack_Check(traceback)) return false;
  for (auto* entry = reinterpret_cast<PyTracebackObject*>(traceback); entry != nullptr;
       entry = entry->tb_next) {
    PyCodeObject* code = PyFrame_GetCode(entry->tb_frame);
    const Ref holds_code(reinterpret_cast<PyObject*>(code));
    if (origin_of(to_utf8(code->co_filename)) != Origin::kLibrary) return true;
  }
  return false;
}

void forget_call_sites() {
  sites.known = {};
  const std::vector<Ref> released = std::exchange(sites.codes, {});
}

std::string to_utf8(PyObject* text) {
  const Ref bytes(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
  if (!bytes) {
    PyErr_Clear();
    throw std::bad_alloc();
  }
  return {PyBytes_AS_STRING(bytes.get()), static_cast<size_t>(PyBytes_GET_SIZE(bytes.get()))};
}

}  // namespace opprof::python
