#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "core/records/key.h"

namespace opprof::sampler {

// What a thread was doing. docs/internals/measurement.md says how each is told.
enum class Kind : uint8_t { kOps, kNative, kPython, kImport, kGc, kWait, kDescheduled, kProfiler };

inline const char* name_of(Kind kind) {
  constexpr std::array kNames{"ops", "native", "python", "import", "gc", "wait", "descheduled", "profiler"};
  return kNames.at(static_cast<size_t>(kind));
}

// Equal samples are added up, so memory grows with the lines of a program and not with its length.
struct Sample {
  Kind kind = Kind::kPython;
  StackId stack = 0;
  ScopeId scope = 0;

  bool operator<(const Sample& other) const {
    return std::tie(stack, scope, kind) < std::tie(other.stack, other.scope, other.kind);
  }
  bool operator==(const Sample& other) const { return !(*this < other) && !(other < *this); }
};

}  // namespace opprof::sampler
