// Finds functions in the ggml that the program has loaded.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace opprof::ggml {

struct Unrecognised : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Converts to whichever function it is assigned to.
struct Symbol {
  Symbol(void* library, const char* name, bool is_required = true) : address(dlsym(library, name)) {
    if (address == nullptr && is_required) throw Unrecognised{std::string("it has no ") + name};
  }

  template <class Function>
  operator Function*() const {  // NOLINT(misc-explicit-constructor)
    return reinterpret_cast<Function*>(address);
  }

  void* address;
};

inline std::string file_with(const void* function) {
  Dl_info found_in{};
  dladdr(function, &found_in);
  return found_in.dli_fname == nullptr ? "the program" : found_in.dli_fname;
}

// It is never closed.
inline void* library_with(const void* function) {
  void* handle = dlopen(file_with(function).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) throw Unrecognised{"it is not a shared library"};
  return handle;
}

}  // namespace opprof::ggml
