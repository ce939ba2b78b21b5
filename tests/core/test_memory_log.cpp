#include <algorithm>
#include <map>
#include <thread>

#include "memory/log.h"
#include "rig.h"

namespace opprof::testing {
namespace {

TEST_CASE("memory: what each site held at the peak is what a copy made then shows") {
  Dice dice;
  MemoryUsage usage;
  std::map<uintptr_t, std::pair<OpId, int64_t>> live;
  std::map<OpId, int64_t> at_peak;
  int64_t peak_bytes = 0;
  for (int64_t at_ns = 0; at_ns < 2000; ++at_ns) {
    const auto address = static_cast<uintptr_t>(dice.between(1, 60));
    if (live.erase(address) > 0) {
      usage.remove(address, at_ns);
    } else {
      live[address] = {static_cast<OpId>(dice.between(1, 6)), dice.between(1, 1000)};
      usage.add(address, live[address].second, 0, {live[address].first, 0}, at_ns);
    }
    std::map<OpId, int64_t> held;
    int64_t live_bytes = 0;
    for (const auto& [place, block] : live) {
      held[block.first] += block.second;
      live_bytes += block.second;
    }
    if (live_bytes > peak_bytes) at_peak = held;
    peak_bytes = std::max(peak_bytes, live_bytes);

    const MemoryUsage::Summary summary = usage.summary();
    REQUIRE(summary.peak_bytes == peak_bytes);
    for (const MemoryUsage::Site& site : summary.sites) {
      REQUIRE(site.at_peak.bytes == at_peak[site.key.op]);
      REQUIRE(site.live.bytes == held[site.key.op]);
    }
  }
}

TEST_CASE("memory: the series stays bounded, and keeps a brief spike where it was") {
  constexpr int64_t kSecondNs = 1'000'000'000;
  LiveBytesSeries series;
  for (int64_t second = 0; second < 100'000; ++second) {
    if (second == 777) series.note(second * kSecondNs, 5000);
    series.note(second * kSecondNs, 10);
  }
  const auto& steps = series.steps();
  CHECK(steps.size() <= LiveBytesSeries::kMostSteps);
  for (size_t at = 0; at < steps.size(); ++at) {
    CHECK(steps[at].most_bytes ==
          (static_cast<int64_t>(at) == 777 * kSecondNs / series.step_ns() ? 5000 : 10));
    CHECK(steps[at].last_bytes == 10);
  }
}

struct MemoryRig : Rig {
  MemoryRig() { session.options().record_memory.set(true); }
  bool has(const std::string& text) { return log.section().find(text) != std::string::npos; }

  MemoryLog log{session};
  std::array<char, 8> places{};
};

TEST_CASE("memory: allocations count only while recording, and frees also in a pause") {
  MemoryRig rig;
  rig.log.allocated({&rig.places.at(0), 100});
  {
    const ProfilerAllocations unrecorded;
    rig.log.allocated({&rig.places.at(1), 1000});
  }
  rig.session.pause();
  rig.log.allocated({&rig.places.at(2), 1000});
  CHECK(rig.log.freed(&rig.places.at(0)) == 100);
  rig.session.resume();
  CHECK(rig.log.freed(&rig.places.at(1)) == 0);
  rig.log.allocated({&rig.places.at(3), 70});
  rig.session.stop();
  rig.log.freed(&rig.places.at(3));
  CHECK(rig.has(R"("peak_bytes":100,)"));
  CHECK(rig.has(R"("at_end_bytes":70,)"));
  rig.session.start();
  CHECK(rig.log.section().empty());
}

TEST_CASE("memory: threads allocate and free at once") {
  MemoryRig rig;
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (size_t at = 0; at < 3; ++at) {
    threads.emplace_back([&rig, at] {
      for (int round = 0; round < 1000; ++round) {
        rig.log.allocated({&rig.places.at(at), 2});
        rig.log.freed(&rig.places.at(at));
      }
    });
  }
  rig.log.section();
  for (std::thread& thread : threads) thread.join();
  CHECK(rig.has(R"("allocated_bytes":6000,"allocated_blocks":3000,)"));
  CHECK(rig.has(R"("at_end_bytes":0,)"));
}

TEST_CASE("memory: views and repeats are dropped, and buffers of one name stay apart") {
  MemoryRig rig;
  for (int graph = 0; graph < 2; ++graph) {
    rig.log.place({"q", 1, "CPU", 64, 0, 16, false});
    rig.log.place({"k", 1, "CPU", 64, 0, 16, false});
    rig.log.place({"view of v", 2, "CPU", 64, 8, 8, true});
  }
  CHECK(rig.has(R"([{"name":"CPU","size_bytes":64,"tensors":[["q",0,16],["k",0,16]]},)"
                R"({"name":"CPU","size_bytes":64,"tensors":[]}])"));
}

}  // namespace
}  // namespace opprof::testing
