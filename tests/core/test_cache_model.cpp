// The cache model against a plain one, which follows every access through lists.
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "api/cache.h"
#include "cache_model/meter.h"
#include "cache_model/sampling.h"
#include "rig.h"

namespace opprof::testing {
namespace {

using cache::Geometry;
using cache::Misses;
using cache::Plan;
using cache::Walk;

Geometry geometry(const std::string& text) { return cache::changed(cache::geometry_of({}), text); }

struct PlainLevel {
  PlainLevel(int64_t lines, int64_t ways, int64_t line_bytes)
      : sets(static_cast<size_t>(lines / ways)),
        ways(static_cast<size_t>(ways)),
        line_bytes(static_cast<uint64_t>(line_bytes)) {}

  bool misses(uint64_t address) {
    const uint64_t line = address / line_bytes;
    std::vector<uint64_t>& set = sets[line % sets.size()];
    const auto found = std::find(set.begin(), set.end(), line);
    const bool is_missing = found == set.end();
    if (!is_missing) set.erase(found);
    set.insert(set.begin(), line);
    set.resize(std::min(set.size(), ways));
    return is_missing;
  }

  std::vector<std::vector<uint64_t>> sets;
  size_t ways;
  uint64_t line_bytes;
};

Misses plain_misses(const Walk& walk, const Geometry& sizes) {
  PlainLevel tlb(sizes.tlb.size, sizes.tlb.ways, sizes.page_bytes);
  std::vector<PlainLevel> caches;
  caches.reserve(sizes.caches.size());
  for (const auto& level : sizes.caches)
    caches.emplace_back(level.size / sizes.line_bytes, level.ways, sizes.line_bytes);
  const auto line_bytes = static_cast<uint64_t>(sizes.line_bytes);
  Misses misses{};
  for (int64_t step = 0; step < walk.steps(); ++step) {
    for (const cache::Lane& lane : walk.lanes) {
      uint64_t address = lane.address;
      int64_t rest = step;
      for (size_t loop = 0; loop < walk.dims.size(); rest /= walk.dims[loop++]) {
        address += static_cast<uint64_t>(rest % walk.dims[loop] * lane.strides[loop]);
      }
      const uint64_t last = (address + static_cast<uint64_t>(lane.item_bytes) - 1) / line_bytes;
      for (uint64_t line = address / line_bytes; line <= last; ++line) {
        misses[0] += tlb.misses(line * line_bytes) ? 1 : 0;
        for (size_t at = 0; at < caches.size() && caches[at].misses(line * line_bytes); ++at)
          ++misses.at(1 + at);
      }
    }
  }
  return misses;
}

// The lanes hold doubles, 256 MiB apart. Loops are innermost first.
Walk walk_of(const Numbers& dims, const std::vector<Numbers>& strides) {
  Walk walk;
  walk.dims = dims;
  for (const Numbers& own : strides) {
    cache::Lane& lane = walk.lanes.emplace_back();
    lane.address = walk.lanes.size() << 28U;
    lane.item_bytes = 8;
    lane.strides = own;
  }
  return walk;
}

Walk random_walk(Dice& dice) {
  Walk walk;
  for (int64_t loops = dice.between(1, 3); loops > 0; --loops) walk.dims.push_back(dice.between(1, 14));
  const bool is_aligned = dice.between(0, 3) > 0;
  for (int64_t lanes = dice.between(1, 5); lanes > 0; --lanes) {
    cache::Lane& lane = walk.lanes.emplace_back();
    lane.item_bytes = is_aligned ? int64_t{1} << dice.between(0, 4) : dice.between(1, 100);
    const int64_t unit = is_aligned ? lane.item_bytes : 1;
    lane.address = static_cast<uint64_t>((1 << 24) + (unit * dice.between(0, 2000)));
    for (size_t loop = 0; loop < walk.dims.size(); ++loop) {
      lane.strides.push_back(unit * dice.between(-2, 3) *
                             (dice.between(0, 1) == 0 ? 1 : dice.between(1, 128)));
    }
  }
  return walk;
}

TEST_CASE("cache: every miss is that of a plain model, for any geometry and walk") {
  Dice dice;
  for (int round = 0; round < 60; ++round) {
    Geometry sizes{{}, {}, int64_t{16} << dice.between(0, 3), 1024};
    const auto level = [&](int64_t unit) {
      const int64_t ways = dice.between(0, 1) == 0 ? dice.between(1, 5) : dice.between(1, 26);
      return Geometry::Level{unit * ways * dice.between(1, 9), ways, cache::Source::kUser};
    };
    sizes.tlb = level(1);
    for (int64_t count = dice.between(1, 4); count > 0; --count)
      sizes.caches.push_back(level(sizes.line_bytes));
    // It is used again, so it must also come out cold.
    cache::Hierarchy hierarchy(sizes);
    for (int call = 0; call < 8; ++call) {
      const Walk walk = random_walk(dice);
      REQUIRE(cache::estimate(Plan(walk), hierarchy).misses == plain_misses(walk, sizes));
    }
  }
}

TEST_CASE("cache: the plain lookup agrees with the one that this processor uses") {
  Dice dice;
  for (unsigned ways = 5; ways <= 16; ++ways) {
    cache::Level level(int64_t{3} * ways, ways, 64);
    std::vector<uint32_t> tags(48);
    const cache::Sets sets{tags.data(), 3, ways, 16, 6, 0};
    for (int round = 0; round < 1000; ++round) {
      auto address = static_cast<uint64_t>(dice.between(0, 4000));
      REQUIRE(level.filter(&address, 1, &address) == cache::plain_filter(sets)(sets, &address, 1, &address));
    }
  }
}

TEST_CASE("cache: a sample is within 5 % of the whole") {
  cache::Hierarchy hierarchy(geometry("L1=2K/4,L2=32K/8,L3=0,TLB=16/4"));
  const std::vector<Walk> walks{
      walk_of({300'000}, {{8}, {8}}),
      walk_of({200'000}, {{-200}}),
      walk_of({300, 700}, {{8, 2400}, {5600, 8}}),
      walk_of({1000, 200}, {{8, 8000}, {8, 0}}),
      walk_of({3, 80'000}, {{8, 32}, {8, 24}}),
  };
  for (const Walk& walk : walks) {
    const cache::Estimate whole = cache::estimate(Plan(walk), hierarchy, INT32_MAX);
    const cache::Estimate sample = cache::estimate(Plan(walk), hierarchy, 200'000);
    CHECK(!whole.is_sampled);
    CHECK(sample.is_sampled);
    CHECK(hierarchy.work() < 300'000);
    for (size_t at = 0; at < 3; ++at)
      CHECK(std::abs(sample.misses.at(at) - whole.misses.at(at)) <= whole.misses.at(at) / 20);
  }
}

TEST_CASE("cache: a sample that sees no new line still counts each line once") {
  cache::Hierarchy hierarchy(geometry("L1=2K/4,L2=1M/16,L3=0"));
  const cache::Estimate sample = cache::estimate(Plan(walk_of({5001, 40}, {{320, 8}})), hierarchy, 150'000);
  CHECK(sample.is_sampled);
  CHECK(sample.misses[2] == 5001 * 5);
}

TEST_CASE("cache: an engine's loops are put in order, and its indices are read") {
  Rig rig;
  const auto counters = [&](const std::string& name, int kind, const std::vector<opprof_operand>& operands) {
    api::model_cache(rig.thread, *rig.run(rig.op(name), 10), {kind, 1, operands.data(), operands.size()});
    return rig.saved(name).counters;
  };
  const Numbers dims{64, 64};
  const Numbers by_columns{8, 512};
  const Numbers kept{64, 1};
  const auto place = [](uintptr_t address) {
    return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr): never read
  };
  const opprof_operand matrix{place(1 << 20), dims.data(), by_columns.data(), 2, 8, 0};
  const opprof_operand sums{place(1 << 24), kept.data(), by_columns.data(), 2, 8, 1};
  auto found = counters("sum", OPPROF_LOOPS_ELEMENTWISE, {sums, matrix});
  CHECK(found.at("cache_accesses") == (64 * 64) + 64);
  CHECK(found.at("cache_l1_misses") == ((64 * 64) + 64) * int64_t{8} / cache::machine_geometry().line_bytes);

  alignas(128) const std::array<int32_t, 4> columns{5, -59, 9, 5};
  const Numbers picked{64, 4};
  const Numbers by_rows{32, 8};
  const int64_t index_bytes = 4;
  const opprof_operand indices{columns.data(), &picked[1], &index_bytes, 1, 4, 0};
  const opprof_operand result{place(1 << 24), picked.data(), by_rows.data(), 2, 8, 1};
  found = counters("gather", OPPROF_LOOPS_GATHER, {matrix, indices, result});
  CHECK(found.at("cache_accesses") == 4 + (2 * 64 * 4));
  CHECK(found.at("cache_l1_misses") == 1 + ((2 + 4) * int64_t{512} / cache::machine_geometry().line_bytes));

  CHECK(counters("view", OPPROF_LOOPS_ELEMENTWISE, {}).at("cache_accesses") == 0);
  CHECK(counters("misfit", OPPROF_LOOPS_ELEMENTWISE, {matrix, result}).empty());
  CHECK(counters("short", OPPROF_LOOPS_GATHER, {matrix, result}).empty());
}

TEST_CASE("cache: the model's time is set aside") {
  // Each reading of this clock takes time.
  Rig rig(5);
  Record& record = *rig.run(rig.op("view"), 100);
  CHECK(rig.summary().extra_ns == 0);
  api::model_cache(rig.thread, record, {OPPROF_LOOPS_ELEMENTWISE, 0, nullptr, 0});
  CHECK(rig.summary().extra_ns > 0);
  CHECK(rig.totals("view").total_ns.get() == 100);
}

TEST_CASE("cache: what the system does not tell is marked as assumed") {
  const Geometry found = cache::geometry_of({{1, 65'536, 0, 128, {}}, {2, 1 << 20, 16, 128, {}}});
  CHECK(found.line_bytes == 128);
  CHECK(found.caches.at(0).source == cache::Source::kAssumed);
  CHECK(found.caches.at(1).source == cache::Source::kMachine);
  CHECK(cache::geometry_of({}).caches.at(0).source == cache::Source::kAssumed);
}

// A virtual machine has no counters of misses, but the kernel's own events go the same way.
TEST_CASE("cache: a meter counts the events between its start and its stop") {
  Rig rig;
  const auto source = std::make_shared<cache::HardwareMeter::Source>(
      rig.session,
      std::vector<system::CounterEvent>{{"missing", PERF_TYPE_SOFTWARE, 9999},
                                        {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}});
  if (source->ids.empty()) {
    CHECK(!source->counters.failure().empty());
    MESSAGE("skipped: " << source->counters.failure());
    return;
  }
  const size_t page_bytes = system::page_bytes();
  auto* const pages = static_cast<volatile char*>(system::map_pages(400 * page_bytes));
  madvise(const_cast<char*>(pages), 400 * page_bytes, MADV_NOHUGEPAGE);
  const auto touch = [&](size_t first, size_t end) {
    for (size_t page = first; page < end; ++page) pages[page * page_bytes] = 1;
  };
  touch(0, 180);
  cache::HardwareMeter meter(source);
  touch(180, 220);
  meter.stop();
  touch(220, 400);
  meter.add_to(*rig.run(rig.op("fill"), 10));
  system::unmap_pages(const_cast<char*>(pages), 400 * page_bytes);

  const auto counters = rig.saved("fill").counters;
  CHECK(counters.count("missing") == 0);
  CHECK(counters.at("hardware_calls") == 1);
  CHECK(counters.at("faults") >= 40);
  // A sanitizer's shadow memory faults too.
  CHECK(counters.at("faults") < 200);
}

}  // namespace
}  // namespace opprof::testing
