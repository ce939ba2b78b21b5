#include "core/scope.h"

#include <utility>

#include "core/session.h"

namespace opprof {

namespace {

std::atomic<uint64_t> last_serial{0};

}  // namespace

std::shared_ptr<const Scope> Scope::open(const Scope* parent, std::string name) {
  if (parent == nullptr) return std::make_shared<const Scope>(nullptr, std::move(name));
  if (parent->depth_ >= kMaxDepth) return parent->shared_from_this();
  return std::make_shared<const Scope>(parent->shared_from_this(), std::move(name));
}

Scope::Scope(std::shared_ptr<const Scope> parent, std::string name)
    : parent_(std::move(parent)),
      name_(std::move(name)),
      depth_(parent_ ? parent_->depth_ + 1 : 1),
      serial_(++last_serial) {}

ScopeId Scope::id(Session& session) const {
  const uint64_t epoch = session.epoch();
  const uint64_t known = epoch_and_id_.load(std::memory_order_relaxed);
  if (known >> 32U == epoch) return static_cast<ScopeId>(known);
  const ScopeId parent = parent_ ? parent_->id(session) : 0;
  // A parent that found no room must not make its child look like a root.
  const ScopeId id = parent_ && parent == 0 ? 0 : session.extend_scope(parent, name_);
  epoch_and_id_.store((epoch << 32U) | id, std::memory_order_relaxed);
  return id;
}

}  // namespace opprof
