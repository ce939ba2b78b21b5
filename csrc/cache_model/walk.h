// The loops of an op, as the cache model replays them, whatever library runs it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "costs/operand.h"

namespace opprof::cache {

constexpr size_t kMostLanes = 16;

// An offset that an array of integers gives. One that is negative counts from `length`.
struct Lookup {
  size_t lane;  // that holds the integers, which are read where they lie
  int64_t stride;
  int64_t length;
  bool is_signed;
};

// How one operand's address moves through the loops.
struct Lane {
  uint64_t address = 0;
  int64_t item_bytes = 0;
  std::vector<int64_t> strides;  // one for each loop
  bool is_written = false;
  std::vector<Lookup> lookups;
  bool is_packed = false;  // it has no strides, and moves on by one item whenever it is touched

  // The loop works on a copy in a buffer, whose items have this size.
  std::optional<int64_t> buffer_item_bytes;
};

struct Access {
  Operand operand;
  bool is_written;
};

// Each operand prefers the loop with its shorter stride inside. This says how disagreements are settled.
enum class Precedence : uint8_t {
  kUnanimous,  // they stay as they are unless all agree, as in NumPy's iterator
  kWritten,    // the first that moves in both, outputs before inputs, as in ATen's, and in NumPy's copies
};

// A nest of loops. Each step touches every lane, in order.
struct Walk {
  // Operands broadcast from their last axis, which is the innermost loop. Empty if they do not.
  static std::optional<Walk> over(const std::vector<Access>& operands);

  int64_t steps() const;
  bool is_regular() const;  // whether its addresses follow from strides alone
  bool gives_indices(size_t lane) const;

  // Puts the loops from `first` outwards in order. Those that run through indices go outside the others.
  void order_loops(Precedence precedence, size_t first = 0);
  void make_innermost(size_t loop);

  // Drops loops of one step, and joins those that every lane crosses with one stride.
  void merge_loops();

  // One for each element read or written. Indices and a reduction's results count once each.
  int64_t count_accesses() const;

  std::vector<int64_t> dims;  // innermost first; at least one
  std::vector<Lane> lanes;
  bool is_masked = false;    // the first lane holds booleans, and the others are touched where it is true
  int64_t buffer_steps = 0;  // how many a buffer holds
};

// Everything that one call does. A view's has no walks.
struct Plan {
  Plan() = default;
  explicit Plan(Walk walk) { add(std::move(walk)); }

  void add(Walk walk) {
    accesses += walk.count_accesses();
    add_uncounted(std::move(walk));
  }

  // Adds an extra pass that the library makes, such as a check of the indices. Its misses count.
  void add_uncounted(Walk walk) {
    walk.merge_loops();
    walks.push_back(std::move(walk));
  }

  std::vector<Walk> walks;
  int64_t accesses = 0;
};

}  // namespace opprof::cache
