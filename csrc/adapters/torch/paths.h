// The scopes that PyTorch adds: running `nn.Module`s and open `record_function` ranges, in their order.
#pragma once

#include <c10/util/flat_hash_map.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "link.h"
#include "opprof.h"
#include "sequence_cache.h"

namespace opprof::pytorch {

// For each phase and stage; 0 until they are first needed.
using LabelsCache = std::array<std::atomic<opprof_labels>, 9>;

// It lives for ever. Null is the empty path.
struct Path {
  opprof_subscope subscope = 0;
  mutable LabelsCache labels{};
  const Path* outer = nullptr;
  const Layer* layer = nullptr;  // the innermost, which for a range is one further out
  bool is_layer = false;
  size_t depth = 0;
  std::string name;
};

struct Range {
  explicit Range(const char* text, size_t layers);

  std::string name;
  uint64_t hash;
  size_t layers_outside;
  bool is_optimizer;
  opprof_span* span = nullptr;          // times the range, whether or not an op runs in it
  std::atomic<bool> has_ended = false;  // it may end on another thread, or out of order
};

// Where in the model a thread is.
struct Position {
  const Path* path = nullptr;
  const Layer* model = nullptr;  // the outermost layer
  uint32_t ranges = 0;
  uint32_t layers = 0;
  uint16_t outer_steps = 0;  // how many of the first steps lie outside every layer
  bool is_in_optimizer = false;
};

// One thread's.
class Paths {
 public:
  void open(std::shared_ptr<Range> range);
  Position position(Layers layers);

  // With the same layers, an equal hash means an equal position.
  uint64_t hash_of_ranges() { return ranges_.empty() ? 0 : hash_of_open_ranges(); }

  const Path* with_layers(const Path* path, Layers layers);

  // The layers of `forward`, inside the ranges that are open around the backward pass.
  const Path* graft(const Position& now, const Path* forward, size_t outer_steps);

  // `path` and the ranges that were opened after the first `ranges`.
  const Path* with_later_ranges(const Path* path, size_t ranges);

 private:
  struct Step {
    const Path* outer;
    uint64_t name;

    bool operator==(const Step& other) const = default;
  };
  struct StepHash {
    size_t operator()(const Step& step) const {
      return (reinterpret_cast<uintptr_t>(step.outer) * 31) + step.name;
    }
  };

  void drop_ended_ranges();
  uint64_t hash_of_open_ranges();
  const Path* extend(const Path* outer, uint64_t hash, const char* name, const Layer* layer = nullptr);
  const Path* extend(const Path* outer, const Layer* layer);
  const Path* append(const Path* base, const Path* path, size_t skipped_steps);

  std::vector<std::shared_ptr<Range>> ranges_;
  ska::flat_hash_map<Step, const Path*, StepHash> known_;
};

}  // namespace opprof::pytorch
