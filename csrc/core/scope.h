#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "core/records/key.h"

namespace opprof {

class Session;

// A named region. It may be opened before a session starts, and gets an id only when an op needs one.
class Scope : public std::enable_shared_from_this<Scope> {
 public:
  static constexpr int kMaxDepth = 256;

  // Past kMaxDepth this is `parent` itself, so that recursion cannot grow a path without end.
  static std::shared_ptr<const Scope> open(const Scope* parent, std::string name);

  Scope(std::shared_ptr<const Scope> parent, std::string name);

  // Native code and Python each track their own open scopes. Whichever was opened last has the whole path.
  static const Scope* later_of(const Scope* left, const Scope* right) {
    return left == nullptr || (right != nullptr && right->serial_ > left->serial_) ? right : left;
  }

  ScopeId id(Session& session) const;

 private:
  std::shared_ptr<const Scope> parent_;
  std::string name_;
  int depth_;
  uint64_t serial_;
  mutable std::atomic<uint64_t> epoch_and_id_{0};
};

}  // namespace opprof
