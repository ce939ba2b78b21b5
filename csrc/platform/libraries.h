#pragma once

namespace opprof::system {

// Whether the process has a library by this name. It loads none.
bool is_library_loaded(const char* name);

}  // namespace opprof::system
