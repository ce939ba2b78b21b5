#include "adapters/cpython/callers.h"

#include <frameobject.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>
#include <vector>

#include "adapters/cpython/ref.h"
#include "base/flat_map.h"

namespace opprof::python {
namespace {

// A program that keeps compiling new code must not grow the cache without end.
constexpr size_t kMostSites = 131'072;

struct Sites {
  FlatMap<SiteKey, Site> known;
  std::vector<Ref> codes;  // held, so that an address cannot come to mean other code
  uint32_t epoch = 0;
};

// Replaced whole and never freed, so that a thread without the GIL may read it.
struct Origins {
  std::vector<std::string> library_prefixes{"<frozen importlib"};
  std::string launcher_file;
  uint32_t version = 1;
  const Origins* earlier = nullptr;
};

// Never destroyed: Python is gone by then.
Sites& sites = *new Sites;
SingleWriter<const Origins*> origins{new Origins};

template <class Change>
void change_origins(const Change& change) {
  auto changed = std::make_unique<Origins>(*origins.get());
  change(*changed);
  changed->version += 1;
  changed->earlier = origins.get();
  origins.set(changed.release());
  forget_call_sites();
}

[[gnu::noinline]] Site learn_site(const SiteKey& key) {
  if (sites.known.size() >= kMostSites) forget_call_sites();
  const Site site = describe_site(key);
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

FrameOwner owner_of_file(std::string_view file) {
  const Origins& known = *origins.get();
  if (file == known.launcher_file) return FrameOwner::kLauncher;
  const auto holds_file = [file](const std::string& prefix) {
    // A library's own tests use it as any program does.
    return file.substr(0, prefix.size()) == prefix &&
           file.find("/tests/", prefix.size() - 1) == std::string_view::npos;
  };
  const auto& prefixes = known.library_prefixes;
  return std::any_of(prefixes.begin(), prefixes.end(), holds_file) ? FrameOwner::kLibrary : FrameOwner::kUser;
}

uint32_t file_owners_version() { return origins.get()->version; }

Site describe_site(const SiteKey& key) {
  std::string file = to_utf8(key.code->co_filename);
  const FrameOwner origin = owner_of_file(file);
  if (origin != FrameOwner::kUser || key.offset == SiteKey::kAnywhere) return {origin, 0};
  const int line = std::max(0, PyCode_Addr2Line(key.code, key.offset));
  return {origin,
          Session::instance().extend_stack(key.inner, {std::move(file), to_utf8(key.code->co_name), line})};
}

void add_library_prefix(const std::string& prefix) {
  const auto& prefixes = origins.get()->library_prefixes;
  if (prefix.empty() || std::find(prefixes.begin(), prefixes.end(), prefix) != prefixes.end()) return;
  change_origins([&](Origins& changed) { changed.library_prefixes.push_back(prefix); });
}

void set_launcher_file(const std::string& path) {
  change_origins([&](Origins& changed) { changed.launcher_file = path; });
}

Caller find_caller(const Session& session, int depth) {
  if (sites.epoch != session.epoch()) {
    sites.epoch = session.epoch();
    forget_call_sites();
  }
  return walk_frames(innermost_frame(), depth, site_of);
}

bool only_library_code_runs_since(const void* outer_frame) {
  if (outer_frame == kEveryFrame) return true;
  RunningFrame frame = innermost_frame();
  for (; frame.handle != outer_frame; frame = caller_of(frame)) {
    if (frame.handle == nullptr ||
        site_of({frame.code, SiteKey::kAnywhere, 0}).origin != FrameOwner::kLibrary)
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
    if (owner_of_file(to_utf8(code->co_filename)) != FrameOwner::kLibrary) return true;
  }
  return false;
}

void forget_call_sites() {
  sites.known = {};
  const std::vector<Ref> released = std::exchange(sites.codes, {});
}

std::string to_utf8(PyObject* text) {
  std::string bytes;
  for (Py_ssize_t at = 0; at < PyUnicode_GET_LENGTH(text); ++at) {
    const Py_UCS4 point = PyUnicode_READ_CHAR(text, at);
    if (point < 0x80) {
      bytes += static_cast<char>(point);
    } else if (Py_UNICODE_IS_SURROGATE(point)) {
      std::array<char, 8> escape{};
      bytes.append(escape.data(), std::snprintf(escape.data(), escape.size(), "\\u%04x", point & 0xFFFFU));
    } else {
      unsigned tail = 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
      bytes += static_cast<char>((0xFF80U >> tail) | (point >> (6 * tail)));
      while (tail-- > 0) bytes += static_cast<char>(0x80U | ((point >> (6 * tail)) & 0x3FU));
    }
  }
  return bytes;
}

}  // namespace opprof::python
