// Finds the function that a call would have reached without us.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

namespace opprof::ggml {

// A process may hold several copies of ggml, each loaded with RTLD_LOCAL, so the answer is by caller.
class RealFunction {
 public:
  constexpr explicit RealFunction(const char* name) : name_(name) {}

  template <class Function>
  Function called_from(void* caller) {
    for (const Site& site : sites_) {
      const void* known = site.caller.load(std::memory_order_acquire);
      if (known == caller) return reinterpret_cast<Function>(site.function);
      if (known == nullptr) break;
    }
    return reinterpret_cast<Function>(find(caller));
  }

 private:
  struct Site {
    std::atomic<void*> caller{nullptr};
    void* function = nullptr;
  };

  void* find(void* caller);

  const char* name_;
  std::atomic_flag is_adding_ = ATOMIC_FLAG_INIT;
  size_t site_count_ = 0;
  std::array<Site, 256> sites_{};
};

}  // namespace opprof::ggml
