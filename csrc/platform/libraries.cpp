#include "platform/libraries.h"

#include <dlfcn.h>

namespace opprof::system {

Library load_library(std::initializer_list<const char*> names) {
  std::string first_failure;
  for (const int only_if_loaded : {RTLD_NOLOAD, 0}) {
    for (const char* name : names) {
      if (void* handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL | only_if_loaded)) return {handle, name, ""};
      const char* why = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
      if (only_if_loaded == 0 && first_failure.empty() && why != nullptr) first_failure = why;
    }
  }
  return {nullptr, "", first_failure};
}

bool is_library_loaded(const char* name) {
  void* const handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

void* find_symbol(void* handle, const char* name) { return dlsym(handle, name); }

}  // namespace opprof::system
