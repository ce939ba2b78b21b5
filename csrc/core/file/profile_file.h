// Writes the profile file. docs/reference/file-format.md describes it.
#pragma once

#include <string>

#include "core/file/snapshot.h"

namespace opprof {

// Names are taken to be UTF-8.
std::string to_json(const Snapshot& snapshot);

// Throws std::system_error, and then leaves `path` as it was.
void save_profile(const Snapshot& snapshot, const std::string& path);

}  // namespace opprof
