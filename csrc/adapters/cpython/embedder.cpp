// Taking the GIL here could deadlock: the caller may hold a lock that the GIL's holder is waiting for.
#include "adapters/cpython/embedder.h"

#include "adapters/cpython/callers.h"
#include "adapters/cpython/region.h"

namespace opprof::python {
namespace {

destructor free_code = nullptr;
SingleWriter<bool> is_watching;

void count_and_free_code(PyObject* code) {
  code_deaths.add(code);
  free_code(code);
}

class ThreadSites {
 public:
  StackId find_stack(const RunningFrame& frame, int depth) {
    const uint64_t version = sites_version(Session::instance());
    if (std::exchange(version_, version) != version) known_ = {};
    return walk_frames(*this, frame, depth).stack;
  }

  static RunningFrame caller_of(const RunningFrame& frame) { return python::caller_of(frame); }

  Site site_of(const RunningFrame& frame, int offset, StackId inner) {
    const SiteKey key{frame.code, offset, inner};
    const uint32_t deaths = code_deaths.near(key.code);
    const Site* const known = known_.find(key, deaths);
    return known != nullptr ? *known : known_.put(key, deaths, describe_site(key, frame.code));
  }

 private:
  DeathCheckedCache<SiteKey, Site, 65'536> known_;
  uint64_t version_ = 0;
};

class PythonEmbedder final : public Embedder {
 public:
  Surroundings look_around() override { return is_watching.get() ? Region::look_around() : Surroundings{}; }

  StackId find_stack(int depth) override {
    if (!is_watching.get()) return 0;
    const RunningFrame frame = innermost_own_frame();
    if (frame.handle == nullptr) return 0;
    thread_local ThreadSites sites;
    return sites.find_stack(frame, depth);
  }
};

}  // namespace

void become_embedder() {
  static auto* const embedder = new PythonEmbedder;
  Session::instance().set_embedder(*embedder);
}

void watch_code_objects() {
  if (free_code == nullptr) free_code = std::exchange(PyCode_Type.tp_dealloc, count_and_free_code);
  is_watching.set(true);
}

void unwatch_code_objects() {
  is_watching.set(false);
  // Another tool may have put its own in since, and goes on calling ours.
  if (PyCode_Type.tp_dealloc == count_and_free_code)
    PyCode_Type.tp_dealloc = std::exchange(free_code, nullptr);
}

}  // namespace opprof::python
