#include "cache_model/replay.h"

#include <algorithm>

namespace opprof::cache {
namespace {

// The real address of the library's buffers is unknown, so use one that is too low for any array.
constexpr uint64_t kBuffersAddress = 0x10000;

}  // namespace

Replay::Replay(const Walk& walk, Hierarchy& hierarchy) : walk_(walk), hierarchy_(hierarchy) {
  if (walk.buffer_steps == 0) {
    stages_.emplace_back(walk, hierarchy);
    return;
  }
  std::vector<Lane> in_loop = walk.lanes;
  uint64_t address = kBuffersAddress;
  for (Lane& lane : in_loop) {
    if (!lane.buffer_item_bytes) continue;
    lane.address = address;
    lane.item_bytes = *lane.buffer_item_bytes;
    lane.strides.assign(walk.dims.size(), 0);
    lane.is_packed = true;
    address += (static_cast<uint64_t>(lane.item_bytes * walk.buffer_steps) + 63) / 64 * 64;
  }

  // The sweeps point into these.
  stage_walks_.reserve(walk.lanes.size() + 1);
  const auto add_copies = [&](bool of_outputs) {
    for (size_t at = 0; at < walk.lanes.size(); ++at) {
      const Lane& lane = walk.lanes[at];
      if (lane.buffer_item_bytes && lane.is_written == of_outputs) add_stage({lane, in_loop[at]});
    }
  };
  add_copies(false);
  add_stage(in_loop);
  add_copies(true);
}

void Replay::add_stage(std::vector<Lane> lanes) {
  Walk& stage = stage_walks_.emplace_back();
  stage.dims = walk_.dims;
  stage.lanes = std::move(lanes);
  stage.merge_loops();
  stages_.emplace_back(stage, hierarchy_);
}

void Replay::run(int64_t first, int64_t end) {
  if (walk_.buffer_steps == 0) {
    stages_[0].run(first, end);
    return;
  }
  while (first < end) {
    const int64_t filled = first % walk_.buffer_steps;
    const int64_t stop = std::min(end, first - filled + walk_.buffer_steps);
    for (Sweep& stage : stages_) {
      stage.set_packed_items(filled);
      stage.run(first, stop);
    }
    first = stop;
  }
}

}  // namespace opprof::cache
