#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "core/key.h"

namespace opprof {

class Session;

// A named region. It may be opened before a session starts, and gets an id only when an op needs one.
class Scope {
 public:
  static constexpr int kMaxDepth = 256;

  // Past kMaxDepth this is `parent` itself, so that recursion cannot grow a path without end.
  static std::shared_ptr<const Scope> open(std::shared_ptr<const Scope> parent, std::string name);

  Scope(std::shared_ptr<const Scope> parent, std::string name);

  ScopeId id(Session& session) const;

 private:
  std::shared_ptr<const Scope> parent_;
  std::string name_;
  int depth_;
  mutable std::atomic<uint64_t> epoch_and_id_{0};
};

}  // namespace opprof
