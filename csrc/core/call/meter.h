#pragma once

#include <memory>

#include "core/session.h"

namespace opprof {

// Counts something other than time during one call, such as cache misses.
class Meter {
 public:
  // cache_model/ sets it as the library loads. It gives null where nothing can be counted.
  static inline std::unique_ptr<Meter> (*start)(Session& session) = nullptr;

  virtual ~Meter() = default;
  virtual void stop() = 0;
  virtual void add_to(Record& record) const = 0;
};

}  // namespace opprof
