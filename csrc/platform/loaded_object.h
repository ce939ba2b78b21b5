#pragma once

#include <cstdint>
#include <string_view>

namespace opprof::system {

// The addresses that a shared object is mapped at.
struct LoadedObject {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool holds(const void* address) const { return reinterpret_cast<uintptr_t>(address) - begin < end - begin; }
};

// The object that holds `address` or, if that is null, that was loaded as `path`. Empty if there is none.
LoadedObject find_loaded_object(const void* address, std::string_view path);

}  // namespace opprof::system
