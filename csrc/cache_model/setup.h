// What `record_cache` models with in this session. The file has it as the section "cache".
#pragma once

#include <string>

#include "cache_model/geometry.h"

namespace opprof::cache {

// The flag `cache_geometry`, as `changed` reads it; it throws as that does. A session keeps the geometry
// of its first op, so that all its counts mean the same.
void set_geometry(const std::string& text);

// These are for the process's session.
Geometry geometry_in_force();
void note_no_counters(const std::string& cause);

}  // namespace opprof::cache
