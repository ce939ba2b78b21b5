// Remembers where each autograd node was made, so that its backward ops get that line and those layers.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "paths.h"

namespace opprof::pytorch {

// The layers and the line that a call is recorded under.
struct ForwardContext {
  const Path* path = nullptr;
  uint32_t outer_steps = 0;
  uint32_t stack = 0;
};

// A node is known by the thread that made it and its sequence number there.
struct NodeId {
  uint64_t thread;
  int64_t sequence;
  uint32_t epoch;

  uint64_t tag() const {
    return static_cast<uint64_t>(sequence) + (((thread << 32U) | epoch) * 0x9E3779B97F4A7C15);
  }
};

// The latest nodes of all threads. Ops that make no node see the number of the next, which then replaces
// them.
class ForwardContexts {
 public:
  void note(NodeId node, const ForwardContext& context) {
    Slot& slot = slots_[node.tag() % slots_.size()];
    slot.tag.store(0, std::memory_order_relaxed);
    slot.path.store(context.path, std::memory_order_release);
    slot.steps_and_stack.store((uint64_t{context.outer_steps} << 32U) | context.stack,
                               std::memory_order_release);
    slot.tag.store(node.tag(), std::memory_order_release);
  }

  std::optional<ForwardContext> find(NodeId node) const {
    const Slot& slot = slots_[node.tag() % slots_.size()];
    if (slot.tag.load(std::memory_order_acquire) != node.tag()) return std::nullopt;
    const Path* path = slot.path.load(std::memory_order_acquire);
    const uint64_t packed = slot.steps_and_stack.load(std::memory_order_acquire);
    if (slot.tag.load(std::memory_order_relaxed) != node.tag()) return std::nullopt;
    return ForwardContext{path, static_cast<uint32_t>(packed >> 32U), static_cast<uint32_t>(packed)};
  }

 private:
  struct Slot {
    std::atomic<uint64_t> tag;
    std::atomic<const Path*> path;
    std::atomic<uint64_t> steps_and_stack;
  };

  std::array<Slot, 131'072> slots_;
};

inline ForwardContexts forward_contexts;

}  // namespace opprof::pytorch
