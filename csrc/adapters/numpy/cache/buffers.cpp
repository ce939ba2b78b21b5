// A ufunc's inner loop takes one stride for each operand. Rather than call it for many short rows, NumPy
// copies operands through buffers, which can double the misses of the first cache.
#include <algorithm>

#include "adapters/numpy/cache/plans.h"

namespace opprof::numpy::plans {
namespace {

using cache::Lane;
using cache::Walk;

// What `numpy.getbufsize` gives unless it is changed.
constexpr int64_t kBufferItems = 8192;

// From NumPy 2.3 on, the iterator weighs the copies against the calls that they save.
bool weighs_buffers() {
  constexpr unsigned kFeatureVersionEntry = 211;
  constexpr unsigned kVersion2Point3 = 0x14;
  return reinterpret_cast<unsigned (*)()>(np.array_api[kFeatureVersionEntry])() >= kVersion2Point3;
}

// How many of the innermost loops the lane crosses with one stride.
size_t even_loops(const Walk& walk, const Lane& lane) {
  size_t loops = 1;
  while (loops < walk.dims.size() && lane.strides[loops] == lane.strides[loops - 1] * walk.dims[loops - 1])
    ++loops;
  return loops;
}

// The first loop across which a reduction's result starts or stops moving. A buffer holds whole passes of the
// loops inside it, and they need no copy to be taken one by one.
size_t reducing_loop(const Walk& walk) {
  const Lane& result = walk.lanes.back();
  size_t loop = 1;
  while (loop < walk.dims.size() && (result.strides[loop] == 0) == (result.strides[0] == 0)) ++loop;
  return loop;
}

int64_t steps_in(const Walk& walk, size_t loops) {
  int64_t steps = 1;
  for (size_t loop = 0; loop < loops; ++loop) steps *= walk.dims[loop];
  return steps;
}

// How many loops one call of the inner loop spans: the most items for each buffer.
size_t cheapest_span(const Walk& walk, size_t most) {
  size_t best = 1;
  double best_items = 0;
  for (size_t loops = 1; loops <= most; ++loops) {
    const auto buffers = std::count_if(walk.lanes.begin(), walk.lanes.end(), [&](const Lane& lane) {
      return lane.buffer_item_bytes || even_loops(walk, lane) < loops;
    });
    const int64_t steps = steps_in(walk, loops);
    const double items = static_cast<double>(buffers > 0 ? std::min(steps, kBufferItems) : steps) /
                         static_cast<double>(1 + buffers);
    if (items >= best_items) {
      best = loops;
      best_items = items;
    }
    if (steps >= kBufferItems) break;
  }
  return best;
}

}  // namespace

void choose_buffers(Walk& walk) {
  walk.merge_loops();
  if (walk.steps() == 0) return;
  const bool is_weighed = weighs_buffers();
  size_t span = reducing_loop(walk);
  if (is_weighed) {
    span = cheapest_span(walk, span);
  } else if (walk.dims[0] >= 2 * kBufferItems) {
    // Only the bufferfuls that lie across two rows are copied.
    span = 1;
  }
  const int64_t core_steps = is_weighed ? std::min(steps_in(walk, span - 1), kBufferItems) : 1;
  for (Lane& lane : walk.lanes) {
    if (!lane.buffer_item_bytes && even_loops(walk, lane) < span) lane.buffer_item_bytes = lane.item_bytes;
    if (lane.buffer_item_bytes) walk.buffer_steps = kBufferItems / core_steps * core_steps;
  }
}

}  // namespace opprof::numpy::plans
