#include "adapters/ggml/preload/real_function.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>

namespace opprof::ggml {
namespace {

bool is_ours(const void* address) {
  Dl_info ours;
  Dl_info theirs;
  return dladdr(reinterpret_cast<void*>(&is_ours), &ours) != 0 && dladdr(address, &theirs) != 0 &&
         ours.dli_fbase == theirs.dli_fbase;
}

// In a loaded library or its dependencies. The one that has it is never closed, as its address is kept.
void* find_in(const char* library, const char* name) {
  void* handle = library == nullptr || *library == '\0' ? nullptr : dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* function = dlsym(handle, name);
  if (function != nullptr && !is_ours(function)) return function;
  dlclose(handle);
  return nullptr;
}

// After a tail call, the caller may be a library that knows nothing of ggml.
void* find_anywhere(const char* name) {
  link_map* library = nullptr;
  if (dlinfo(dlopen(nullptr, RTLD_LAZY), RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0) return nullptr;
  for (; library != nullptr; library = library->l_next) {
    if (void* function = find_in(library->l_name, name)) return function;
  }
  return nullptr;
}

}  // namespace

void* RealFunction::find(void* caller) {
  void* function = dlsym(RTLD_NEXT, name_);
  Dl_info found_in;
  if (function == nullptr && dladdr(caller, &found_in) != 0) function = find_in(found_in.dli_fname, name_);
  if (function == nullptr) function = find_anywhere(name_);
  if (function == nullptr) {
    // As the dynamic linker would have.
    std::fprintf(stderr, "opprof: the program calls %s, which none of its libraries has.\n", name_);
    std::abort();
  }
  // A thread that finds another adding will look again at its next call.
  if (!is_adding_.test_and_set(std::memory_order_acquire)) {
    if (site_count_ < sites_.size()) {
      Site& site = sites_[site_count_++];
      site.function = function;
      site.caller.store(caller, std::memory_order_release);
    }
    is_adding_.clear(std::memory_order_release);
  }
  return function;
}

}  // namespace opprof::ggml
