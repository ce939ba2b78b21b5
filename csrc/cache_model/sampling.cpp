#include "cache_model/sampling.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "cache_model/replay.h"

namespace opprof::cache {
namespace {

// The pattern of indices may change along an array, so it is sampled in this many windows.
constexpr int64_t kWindows = 32;

Misses operator-(Misses left, const Misses& right) {
  for (size_t at = 0; at < left.size(); ++at) left[at] -= right[at];
  return left;
}

// After how many steps a regular walk's misses repeat: a transposed operand enters new lines only every few
// rows. The longest such period that is at most `most`.
int64_t period_of(const Walk& walk, int64_t line_bytes, int64_t most) {
  int64_t period = 1;
  int64_t inner_steps = 1;
  for (size_t loop = 0; loop < walk.dims.size() && inner_steps <= most; inner_steps *= walk.dims[loop++]) {
    period = std::max(period, inner_steps);
    for (const Lane& lane : walk.lanes) {
      const int64_t stride = std::abs(lane.strides[loop]);
      const int64_t steps = stride == 0 ? 0 : inner_steps * std::min(walk.dims[loop], line_bytes / stride);
      if (steps <= most) period = std::max(period, steps);
    }
  }
  return period;
}

struct Footprint {
  Extent extent;
  int64_t lines;  // it touches at least these
};

Footprint footprint_of(const Walk& walk, const Lane& lane, int64_t line_bytes) {
  std::vector<std::pair<int64_t, int64_t>> loops;
  loops.reserve(walk.dims.size());
  for (size_t loop = 0; loop < walk.dims.size(); ++loop)
    loops.emplace_back(std::abs(lane.strides[loop]), walk.dims[loop]);
  std::sort(loops.begin(), loops.end());
  int64_t run_bytes = lane.item_bytes;
  int64_t runs = 1;
  for (const auto& [stride, length] : loops) {
    if (runs == 1 && stride <= std::max(run_bytes, line_bytes)) {
      run_bytes += stride * (length - 1);
    } else {
      runs *= length;
    }
  }
  const Extent extent = extent_of({lane.address, walk.dims.data(), lane.strides.data(), lane.item_bytes,
                                   static_cast<int>(walk.dims.size()), false});
  return {extent, std::min(runs * std::max<int64_t>(1, run_bytes / line_bytes), extent.bytes() / line_bytes)};
}

// Each line misses at least once. Of lanes that may share lines, only the largest counts.
int64_t least_misses(const Walk& walk, int64_t line_bytes) {
  std::vector<Footprint> footprints;
  footprints.reserve(walk.lanes.size());
  for (const Lane& lane : walk.lanes) footprints.push_back(footprint_of(walk, lane, line_bytes));
  std::sort(footprints.begin(), footprints.end(),
            [](const Footprint& left, const Footprint& right) { return left.lines > right.lines; });
  int64_t lines = 0;
  for (auto footprint = footprints.begin(); footprint != footprints.end(); ++footprint) {
    const auto meets = [&](const Footprint& larger) { return larger.extent.meets(footprint->extent); };
    if (std::none_of(footprints.begin(), footprint, meets)) lines += footprint->lines;
  }
  return lines;
}

// Half of the budget goes on the walk's start, which is counted and warms the caches. The other half is a
// sample of what follows.
class WalkSampler {
 public:
  WalkSampler(const Walk& walk, Hierarchy& hierarchy)
      : walk_(walk), hierarchy_(hierarchy), replay_(walk, hierarchy) {}

  // Adds the misses of the steps that it leaves out to `left_out`, and gives whether there are any.
  bool run(int64_t budget, Misses& left_out) {
    const int64_t steps = walk_.steps();
    const Misses at_start = hierarchy_.misses();
    run_start(budget / 2);
    if (steps - done_ <= done_) {
      replay_.run(done_, steps);
      return false;
    }
    Misses before_sample = hierarchy_.misses();
    const int64_t started = done_;
    int64_t sampled = 0;
    if (!walk_.is_regular()) {
      sampled = run_windows();
    } else if (const int64_t period = period_of(walk_, hierarchy_.geometry().line_bytes, 2 * started);
               period <= started) {
      sampled = started / period * period;
      run_on(sampled);
    } else {
      before_sample = at_start;
      sampled = period;
      run_on(period - started);
    }
    const Misses sample = hierarchy_.misses() - before_sample;
    const double scale = static_cast<double>(steps - done_) / static_cast<double>(sampled);
    for (size_t at = 0; at < sample.size(); ++at)
      left_out[at] += std::llround(scale * static_cast<double>(sample[at]));
    return true;
  }

 private:
  void run_on(int64_t steps) {
    replay_.run(done_, done_ + steps);
    done_ += steps;
  }

  void run_start(int64_t budget) {
    const int64_t steps = walk_.steps();
    const int64_t most_work = hierarchy_.work() + budget;
    // An item of many lines costs as much as many items.
    int64_t step_cost = 0;
    for (const Lane& lane : walk_.lanes)
      step_cost += 8 * (1 + (lane.item_bytes / hierarchy_.geometry().line_bytes));
    const int64_t unit = std::max<int64_t>(1, walk_.buffer_steps);
    const int64_t slice = (1 + (budget / 16 / std::max<int64_t>(1, step_cost) / unit)) * unit;
    do {
      run_on(std::min(slice, steps - done_));
      hierarchy_.misses();
    } while (done_ < steps && hierarchy_.work() < most_work);
  }

  // The caches carry over from one window to the next, as they would hold other parts of the same table.
  int64_t run_windows() {
    const int64_t windows = std::clamp<int64_t>(done_ / 4096, 1, kWindows);
    const int64_t length = done_ / windows;
    const int64_t spacing = (walk_.steps() - done_) / windows;
    for (int64_t window = 0; window < windows; ++window) {
      const int64_t first = done_ + (window * spacing) + ((spacing - length) / 2);
      replay_.run(first, first + length);
    }
    done_ += windows * length;
    return windows * length;
  }

  const Walk& walk_;
  Hierarchy& hierarchy_;
  Replay replay_;
  int64_t done_ = 0;
};

}  // namespace

Estimate estimate(const Plan& plan, Hierarchy& hierarchy, int64_t budget) {
  hierarchy.empty();
  double touches = 0;
  const auto touches_of = [](const Walk& walk) {
    return static_cast<double>(walk.steps()) * static_cast<double>(walk.lanes.size());
  };
  for (const Walk& walk : plan.walks) touches += touches_of(walk);

  Estimate found;
  for (const Walk& walk : plan.walks) {
    if (walk.steps() == 0) continue;
    const auto share = static_cast<int64_t>(static_cast<double>(budget) * touches_of(walk) / touches);
    found.is_sampled = WalkSampler(walk, hierarchy).run(share, found.misses) || found.is_sampled;
  }
  const Misses& counted = hierarchy.misses();
  for (size_t at = 0; at < counted.size(); ++at) found.misses[at] += counted[at];

  // A period that is longer than the sample hides the misses that begin it.
  if (found.is_sampled && plan.walks.size() == 1 && plan.walks[0].is_regular()) {
    const Geometry& geometry = hierarchy.geometry();
    for (size_t at = 0; at <= geometry.caches.size(); ++at) {
      const int64_t least = least_misses(plan.walks[0], at == 0 ? geometry.page_bytes : geometry.line_bytes);
      found.misses[at] = std::max(found.misses[at], least);
    }
  }
  return found;
}

}  // namespace opprof::cache
