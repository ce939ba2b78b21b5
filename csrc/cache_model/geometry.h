// The sizes of the caches that are modelled.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "platform/system.h"

namespace opprof::cache {

constexpr size_t kMostLevels = 4;

// A usual value stands in where neither the machine nor the user gives one.
enum class Source : uint8_t { kMachine, kUser, kAssumed };

struct Geometry {
  struct Level {
    int64_t size;  // a cache's bytes, or a TLB's entries
    int64_t ways;
    Source source;
  };

  std::vector<Level> caches;  // nearest first
  Level tlb;
  int64_t line_bytes;
  int64_t page_bytes;
};

Geometry geometry_of(const std::vector<system::Cache>& caches);
Geometry machine_geometry();

// Applies text such as "L1=32K/8,L3=0,TLB=64/4,line=64,page=2M".
// Throws std::invalid_argument with advice, as the end of a sentence.
Geometry changed(Geometry geometry, std::string_view text);

}  // namespace opprof::cache
