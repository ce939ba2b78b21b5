#pragma once

#include <initializer_list>
#include <string>

namespace opprof::system {

struct Library {
  void* handle;  // null if it could not be loaded
  std::string name;
  std::string failure;
};

// One that the program has loaded already, or else the first that loads. It is never unloaded.
Library load_library(std::initializer_list<const char*> names);
void* find_symbol(void* handle, const char* name);

// Whether the process has a library by this name. It loads none.
bool is_library_loaded(const char* name);

}  // namespace opprof::system
