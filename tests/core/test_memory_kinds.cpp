#include <map>

#include "core/model_log.h"
#include "memory/usage.h"
#include "rig.h"

namespace opprof::testing {
namespace {

TEST_CASE("memory: a use that is told later counts at the peak, if the block was alive then") {
  struct Known {
    int64_t bytes;
    MemoryKind kind;
    bool is_earlier;
  };
  Dice dice;
  MemoryUsage usage;
  std::vector<Known> blocks;
  std::map<uintptr_t, size_t> live;
  std::map<uintptr_t, size_t> at_peak;
  std::vector<size_t> earlier_since_peak;
  int64_t live_bytes = 0;
  int64_t peak_bytes = 0;
  for (int64_t turn = 0; turn < 5000; ++turn) {
    const auto address = static_cast<uintptr_t>(dice.between(1, 200));
    const int64_t bytes = dice.between(1, 1000);
    const auto kind = static_cast<MemoryKind>(dice.between(1, 7));
    const auto found = live.find(address);
    if (found == live.end()) {
      const bool is_earlier = dice.between(0, 7) == 0;
      is_earlier ? usage.note_use(address, kind, 0, bytes)
                 : usage.add(address, bytes, 0, {1, 0, 0, kind}, turn);
      live[address] = blocks.size();
      if (is_earlier) earlier_since_peak.push_back(blocks.size());
      blocks.push_back({bytes, kind, is_earlier});
      live_bytes += is_earlier ? 0 : bytes;
    } else if (Known& block = blocks[found->second]; dice.between(0, 1) == 0) {
      usage.note_use(address, kind, 0, 0);
      block.kind = std::max(block.kind, kind);
    } else {
      usage.remove(address, turn);
      live_bytes -= block.is_earlier ? 0 : block.bytes;
      live.erase(found);
    }
    if (live_bytes <= peak_bytes) continue;
    peak_bytes = live_bytes;
    at_peak = live;
    earlier_since_peak.clear();
  }

  std::map<std::pair<MemoryKind, bool>, int64_t> unexplained;
  for (const auto& entry : at_peak) earlier_since_peak.push_back(entry.second);
  for (const size_t at : earlier_since_peak)
    unexplained[{blocks[at].kind, blocks[at].is_earlier}] += blocks[at].bytes;
  const MemoryUsage::Summary summary = usage.summary();
  CHECK(summary.peak_bytes == peak_bytes);
  for (const MemoryUsage::Site& site : summary.sites) {
    unexplained[{site.key.kind, false}] -= site.at_peak.bytes;
    unexplained[{site.key.kind, true}] -= site.earlier_bytes;
  }
  for (const auto& entry : unexplained) CHECK(entry.second == 0);
}

TEST_CASE("steps: a long series keeps its sums and its order in a bounded number of entries") {
  StepSeries series;
  for (int64_t step = 0; step < 10'001; ++step) {
    series.add(step, 1, false);
    series.add(1, 0, true);
  }
  REQUIRE(series.entries().size() == 1251);
  int64_t first = 0;
  for (const StepSeries::Entry& entry : series.entries()) {
    CHECK(entry.data_ns == entry.count);
    CHECK(entry.wall_ns == (entry.count * first) + (entry.count * (entry.count + 1) / 2));
    first += entry.count;
  }
  CHECK(first == 10'001);
}

}  // namespace
}  // namespace opprof::testing
