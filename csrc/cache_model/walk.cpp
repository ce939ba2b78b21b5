#include "cache_model/walk.h"

#include <algorithm>
#include <cstdlib>

namespace opprof::cache {
namespace {

enum class Vote : uint8_t { kNone, kStay, kSwap };

Vote vote_of(const Lane& lane, size_t inner, size_t outer) {
  if (lane.strides[inner] == 0 || lane.strides[outer] == 0) return Vote::kNone;
  return std::abs(lane.strides[outer]) < std::abs(lane.strides[inner]) ? Vote::kSwap : Vote::kStay;
}

bool runs_through_indices(const Walk& walk, size_t loop) {
  for (size_t lane = 0; lane < walk.lanes.size(); ++lane) {
    if (walk.lanes[lane].strides[loop] != 0 && walk.gives_indices(lane)) return true;
  }
  return false;
}

Vote decide(const Walk& walk, Precedence precedence, size_t inner, size_t outer) {
  if (const bool is_indexed = runs_through_indices(walk, inner);
      is_indexed != runs_through_indices(walk, outer)) {
    return is_indexed ? Vote::kSwap : Vote::kStay;
  }
  Vote decision = Vote::kNone;
  for (const bool written : {true, false}) {
    for (const Lane& lane : walk.lanes) {
      const Vote vote = lane.is_written == written ? vote_of(lane, inner, outer) : Vote::kNone;
      if (vote == Vote::kNone) continue;
      if (vote == Vote::kStay || precedence == Precedence::kWritten) return vote;
      decision = vote;
    }
  }
  return decision;
}

template <class Change>
void change_loops(Walk& walk, const Change& change) {
  change(walk.dims);
  for (Lane& lane : walk.lanes) change(lane.strides);
}

void move_inwards(Walk& walk, size_t from, size_t to) {
  change_loops(walk, [&](std::vector<int64_t>& values) {
    std::rotate(&values[to], &values[from], &values[from] + 1);
  });
}

void drop_loop(Walk& walk, size_t loop) {
  change_loops(walk, [&](std::vector<int64_t>& values) {
    values.erase(values.begin() + static_cast<ptrdiff_t>(loop));
  });
}

}  // namespace

std::optional<Walk> Walk::over(const std::vector<Access>& operands) {
  int rank = 1;
  for (const Access& access : operands) rank = std::max(rank, access.operand.rank);
  if (operands.empty() || operands.size() > kMostLanes || rank > kMaxRank) return std::nullopt;
  Walk walk;
  walk.dims.assign(static_cast<size_t>(rank), 1);
  walk.lanes.reserve(operands.size());
  for (const auto& [operand, is_written] : operands) {
    if (operand.item_bytes <= 0) return std::nullopt;
    Lane& lane = walk.lanes.emplace_back();
    lane.address = operand.address;
    lane.item_bytes = operand.item_bytes;
    lane.is_written = is_written;
    lane.strides.assign(walk.dims.size(), 0);
    for (int axis = 0; axis < operand.rank; ++axis) {
      const auto loop = static_cast<size_t>(operand.rank - 1 - axis);
      const int64_t length = operand.dims[axis];
      if (length == 1) continue;
      if (length < 0 || (walk.dims[loop] != 1 && walk.dims[loop] != length)) return std::nullopt;
      walk.dims[loop] = length;
      lane.strides[loop] = operand.strides[axis];
    }
  }
  int64_t accesses = kMostLanes;
  for (const int64_t length : walk.dims) {
    if (__builtin_mul_overflow(accesses, length, &accesses)) return std::nullopt;
  }
  return walk;
}

int64_t Walk::steps() const {
  int64_t count = 1;
  for (const int64_t length : dims) count *= length;
  return count;
}

bool Walk::is_regular() const {
  return !is_masked &&
         std::all_of(lanes.begin(), lanes.end(), [](const Lane& lane) { return lane.lookups.empty(); });
}

bool Walk::gives_indices(size_t lane) const {
  return std::any_of(lanes.begin(), lanes.end(), [&](const Lane& indexed) {
    return std::any_of(indexed.lookups.begin(), indexed.lookups.end(),
                       [&](const Lookup& lookup) { return lookup.lane == lane; });
  });
}

// An insertion sort that skips pairs of loops for which no lane prefers an order.
void Walk::order_loops(Precedence precedence, size_t first) {
  for (size_t loop = first + 1; loop < dims.size(); ++loop) {
    size_t place = loop;
    for (size_t inner = loop; inner-- > first;) {
      const Vote vote = decide(*this, precedence, inner, loop);
      if (vote == Vote::kStay) break;
      if (vote == Vote::kSwap) place = inner;
    }
    move_inwards(*this, loop, place);
  }
}

void Walk::make_innermost(size_t loop) { move_inwards(*this, loop, 0); }

void Walk::merge_loops() {
  for (size_t loop = dims.size(); loop-- > 0 && dims.size() > 1;) {
    if (dims[loop] == 1) drop_loop(*this, loop);
  }
  for (size_t outer = dims.size() - 1; outer > 0; --outer) {
    const size_t inner = outer - 1;
    const auto goes_on = [&](const Lane& lane) {
      return lane.strides[outer] == lane.strides[inner] * dims[inner];
    };
    if (!std::all_of(lanes.begin(), lanes.end(), goes_on)) continue;
    dims[inner] *= dims[outer];
    drop_loop(*this, outer);
  }
}

int64_t Walk::count_accesses() const {
  const int64_t all_steps = steps();
  int64_t accesses = 0;
  for (size_t at = 0; at < lanes.size() && all_steps > 0; ++at) {
    const Lane& lane = lanes[at];
    int64_t elements = 1;
    for (size_t loop = 0; loop < dims.size(); ++loop) elements *= lane.strides[loop] != 0 ? dims[loop] : 1;
    // A lone number stays in a register.
    const bool counts_once = lane.lookups.empty() && (lane.is_written || elements == 1 || gives_indices(at));
    accesses += counts_once ? elements : all_steps;
  }
  return accesses;
}

}  // namespace opprof::cache
