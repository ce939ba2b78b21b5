// Taking the GIL here could deadlock: the caller may hold a lock that the GIL's holder is waiting for.
#include "adapters/cpython/embedder.h"

#include <array>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/region.h"
#include "base/flat_map.h"

namespace opprof::python {
namespace {

// Without the GIL a cache cannot hold a reference, so it checks that no code near an address has been freed.
std::array<SingleWriter<uint32_t>, 4096> code_deaths;
SingleWriter<uint32_t> all_code_deaths;
destructor free_code = nullptr;
SingleWriter<bool> is_watching;

SingleWriter<uint32_t>& code_deaths_near(const void* code) {
  return code_deaths[(reinterpret_cast<uintptr_t>(code) >> 4U) % code_deaths.size()];
}

void count_and_free_code(PyObject* code) {
  code_deaths_near(code).add(1);
  all_code_deaths.add(1);
  free_code(code);
}

class ThreadSites {
 public:
  StackId find_stack(const RunningFrame& frame, int depth) {
    const uint64_t version = (uint64_t{Session::instance().epoch()} << 32U) | code_owners_version();
    if (std::exchange(version_, version) != version || known_.size() >= kMostSites) known_ = {};
    return walk_frames(*this, frame, depth).stack;
  }

  static RunningFrame caller_of(const RunningFrame& frame) { return python::caller_of(frame); }

  Site site_of(const RunningFrame& frame, int offset, StackId inner) {
    const SiteKey key{frame.code, offset, inner};
    const uint32_t deaths_now = code_deaths_near(key.code).get();
    const Known* known = known_.find(key);
    if (known != nullptr && known->deaths == deaths_now) return known->site;
    known_.erase(key);
    return known_.insert(key, {describe_site(key, frame.code), deaths_now}).site;
  }

 private:
  static constexpr size_t kMostSites = 65'536;

  struct Known {
    Site site;
    uint32_t deaths;
  };

  FlatMap<SiteKey, Known> known_;
  uint64_t version_ = 0;
};

class Interpreter final : public Embedder {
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
  static auto* const interpreter = new Interpreter;
  Session::instance().set_embedder(*interpreter);
}

uint32_t count_code_deaths(const void* code) { return code_deaths_near(code).get(); }

uint32_t count_code_deaths() { return all_code_deaths.get(); }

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
