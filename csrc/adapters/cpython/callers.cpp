#include "adapters/cpython/callers.h"

#include <frameobject.h>

#include <vector>

#include "adapters/cpython/ref.h"
#include "base/flat_map.h"

namespace opprof::python {
namespace {

class CallSites {
 public:
  static RunningFrame caller_of(const RunningFrame& frame) { return python::caller_of(frame); }

  Site site_of(const RunningFrame& frame, int offset, StackId inner) {
    const SiteKey key{frame.code, offset, inner};
    const Site* known = known_.find(key);
    return known != nullptr ? *known : learn(frame, key);
  }

  void forget_if_stale(const Session& session) {
    const uint64_t version = sites_version(session);
    if (version == version_) return;
    version_ = version;
    forget();
  }

  [[gnu::noinline]] void forget() {
    known_ = {};
    const std::vector<Ref> released = std::exchange(codes_, {});
  }

 private:
  // A program that keeps compiling new code must not grow the cache without end.
  static constexpr size_t kMostSites = 131'072;

  [[gnu::noinline]] Site learn(const RunningFrame& frame, const SiteKey& key) {
    if (known_.size() >= kMostSites) forget();
    if (PyUnicode_CompareWithASCIIString(frame.code->co_filename, kSentCodeFile) == 0) {
      PyObject* const file = PyDict_GetItemString(globals_of(frame), "__file__");
      if (file != nullptr && PyUnicode_Check(file))
        note_file_of_sent_code(name_of(frame.code), to_utf8(file));
    }
    const Site site = describe_site(key, frame.code);
    // Releasing code can run a finalizer, and so an op that has added this site already.
    if (known_.find(key) == nullptr) {
      codes_.push_back(Ref::share(reinterpret_cast<PyObject*>(frame.code)));
      known_.insert(key, site);
    }
    return site;
  }

  FlatMap<SiteKey, Site> known_;
  std::vector<Ref> codes_;  // held, so that no other code can be given one of their addresses
  uint64_t version_ = 0;
};

// Never destroyed: Python is gone by then.
CallSites& call_sites = *new CallSites;

}  // namespace

Caller find_caller(const Session& session, int depth) {
  call_sites.forget_if_stale(session);
  return walk_frames(call_sites, innermost_frame(), depth);
}

bool only_library_code_runs_since(const void* outer_frame) {
  if (outer_frame == kEveryFrame) return true;
  static const Session& session = Session::instance();
  call_sites.forget_if_stale(session);
  for (RunningFrame frame = innermost_frame(); frame.handle != outer_frame; frame = caller_of(frame)) {
    if (frame.handle == nullptr || !call_sites.site_of(frame, SiteKey::kAnywhere, 0).owner.is_trusted())
      return false;
  }
  return true;
}

bool has_frame_of(PyObject* traceback, bool (*is_wanted)(CodeOwner)) {
  if (traceback == nullptr || !PyTraceBack_Check(traceback)) return false;
  for (auto* entry = reinterpret_cast<PyTracebackObject*>(traceback); entry != nullptr;
       entry = entry->tb_next) {
    PyCodeObject* code = PyFrame_GetCode(entry->tb_frame);
    const Ref holds_code(reinterpret_cast<PyObject*>(code));
    if (is_wanted(owner_of(name_of(code)))) return true;
  }
  return false;
}

bool passes_through_user_code(PyObject* traceback) {
  return has_frame_of(traceback, [](CodeOwner owner) { return !owner.is_trusted(); });
}

void forget_call_sites() { call_sites.forget(); }

}  // namespace opprof::python
