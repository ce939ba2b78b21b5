#pragma once

#include <cstdio>
#include <string>

#include "opprof.h"

namespace opprof::ggml {

inline void note(const std::string& sentence) { opprof_note(sentence.c_str()); }

// For what the user should learn before the run is over.
inline void warn(const std::string& sentence) { std::fprintf(stderr, "opprof: %s\n", sentence.c_str()); }

}  // namespace opprof::ggml
