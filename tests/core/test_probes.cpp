// The probes do the work that they count, and leave the calling thread alone.
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <numeric>

#include "checks.h"
#include "probes/cpu_probe.h"
#include "probes/team.h"
#include "temporary_folder.h"

namespace opprof::testing {
namespace {

using namespace probes;  // NOLINT(google-build-using-namespace)

constexpr size_t kCount = 3 * kBlockDoubles;
constexpr Effort kBrief{2, 1000, int64_t{1} << 40U, true};

// With a line after each array, which must stay as it is.
struct Operands {
  Operands() {
    std::iota(a.begin(), a.end(), 1.0);
    std::iota(b.begin(), b.end(), 1000.0);
    std::iota(c.begin(), c.end(), 50000.0);
  }
  double run(const Way& way, int64_t passes) {
    return way.run({a.data(), b.data(), c.data(), kCount}, passes);
  }

  alignas(64) std::array<double, kCount + kLineDoubles> a{}, b{}, c{};
};

template <class Expected>
void check_every_way(Pattern pattern, Expected expected) {
  for (const Kernels& kernels : supported_kernels()) {
    REQUIRE_FALSE(kernels.ways_of(pattern).empty());
    for (const Way& way : kernels.ways_of(pattern)) {
      INFO(std::string(kernels.instructions), ", ", std::string(way.name));
      Operands operands;
      Operands wanted;
      operands.run(way, 3);
      for (size_t at = 0; at < kCount; ++at) wanted.a[at] = expected(wanted, at, operands.a[0]);
      CHECK((operands.a == wanted.a && operands.b == wanted.b && operands.c == wanted.c));
    }
  }
}

TEST_CASE("probes: every kernel writes each element, and no other") {
  check_every_way(Pattern::kCopy, [](const Operands& old, size_t at, double) { return old.b[at]; });
  check_every_way(Pattern::kTriad,
                  [](const Operands& old, size_t at, double) { return old.b[at] + old.c[at]; });
  check_every_way(Pattern::kUpdate, [](const Operands& old, size_t at, double) { return old.a[at] + 3; });
  check_every_way(Pattern::kWrite, [](const Operands&, size_t, double first) { return first; });
  check_every_way(Pattern::kZero, [](const Operands&, size_t, double) { return 0.0; });
  check_every_way(Pattern::kRead, [](const Operands& old, size_t at, double) { return old.a[at]; });
}

TEST_CASE("probes: every read kernel sums each element once a pass") {
  for (const Kernels& kernels : supported_kernels()) {
    for (const Way& way : kernels.ways_of(Pattern::kRead)) {
      CHECK(Operands().run(way, 5) == 5.0 * kCount * (kCount + 1) / 2);
    }
  }
}

TEST_CASE("probes: the chains do the same multiply-adds each round, twice as many in float32") {
  for (const Kernels& kernels : supported_kernels()) {
    CHECK(kernels.float64(0) == 0);
    CHECK(kernels.float64(1) >= 2 * 14);
    CHECK(kernels.float64(1000) == 1000 * kernels.float64(1));
    CHECK(kernels.float32(1000) == 2 * kernels.float64(1000));
  }
}

TEST_CASE("probes: the work is whole passes over the arrays of all the threads") {
  constexpr size_t kBytes = size_t{6} << 16U;
  const int cpu = system::allowed_cpus().front();
  for (const std::vector<int>& cpus : {std::vector{cpu}, std::vector{cpu, cpu}}) {
    CpuProbe probe(cpus, kBytes);
    for (const Pattern pattern :
         {Pattern::kCopy, Pattern::kRead, Pattern::kWrite, Pattern::kTriad, Pattern::kUpdate}) {
      // No pass is short enough to be done twice in a nanosecond.
      const Measurement result = probe.bandwidth(pattern, kBytes, {2, 1, kBrief.budget_ns, false});
      REQUIRE(result.samples.size() == 2);
      CHECK(result.samples[0].work == (pattern == Pattern::kUpdate ? 2 : 1) * kBytes);
      CHECK(result.samples[0].cpu_ns <= result.samples[0].wall_ns);
    }
  }
}

TEST_CASE("probes: a spent budget leaves one repetition, and a size out of range is refused") {
  CpuProbe probe({0}, 8192);
  CHECK(probe.bandwidth(Pattern::kRead, 8192, {9, 1000, 0, true}).samples.size() == 1);
  CHECK_THROWS_AS(probe.bandwidth(Pattern::kRead, 16384, kBrief), std::invalid_argument);
  CHECK_THROWS_AS(probe.bandwidth(Pattern::kTriad, 1024, kBrief), std::invalid_argument);
  CHECK_THROWS_AS(CpuProbe({}, 8192), std::invalid_argument);
}

TEST_CASE("probes: a team is pinned and deaf to signals, and its caller is neither") {
  const std::vector<int> allowed = system::allowed_cpus();
  const std::vector<int> cpus{allowed.back(), allowed.front()};
  std::atomic<int> as_wanted = 0;
  std::fesetround(FE_UPWARD);
  Team::run(cpus, [&](Team& /*team*/, size_t member) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    as_wanted += static_cast<int>(sched_getcpu() == cpus[member] && sigismember(&blocked, SIGINT) == 1 &&
                                  std::fegetround() == FE_TONEAREST);
  });
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(as_wanted == 2);
  CHECK(system::allowed_cpus() == allowed);
  CHECK_THROWS_AS(Team::run({0}, [](Team&, size_t) { throw std::bad_alloc(); }), std::bad_alloc);
}

TEST_CASE_FIXTURE(TemporaryFolder, "probes: data caches are read with their geometry") {
  CHECK(system::data_caches(0, root).empty());
  const auto cache = [&](const std::string& index, const char* level, const char* type, const char* size) {
    const std::string folder = "sys/devices/system/cpu/cpu2/cache/index" + index;
    write(folder + "/level", level);
    write(folder + "/type", type);
    write(folder + "/size", size);
    return folder;
  };
  cache("0", "1\n", "Instruction\n", "32K\n");
  write(cache("1", "3\n", "Unified\n", "32M\n") + "/shared_cpu_list", "0-2,8,10-11\n");
  const std::string first = cache("2", "1\n", "Data\n", "48K\n");
  write(first + "/ways_of_associativity", "12\n");
  write(first + "/coherency_line_size", "64\n");
  const std::vector<system::Cache> caches = system::data_caches(2, root);
  REQUIRE(caches.size() == 2);
  CHECK((caches[0].size_bytes == 49152 && caches[0].ways == 12 && caches[0].line_bytes == 64));
  CHECK((caches[1].level == 3 && caches[1].size_bytes == 33554432 && caches[1].ways == 0));
  CHECK(caches[1].cpus == std::vector{0, 1, 2, 8, 10, 11});
}

TEST_CASE_FIXTURE(TemporaryFolder, "probes: the tightest CPU quota on the way up binds") {
  write("proc/self/cgroup", "3:cpu,cpuacct:/old\n0::/job/step\n");
  write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu/old/cpu.cfs_period_us", "100000\n");
  CHECK_FALSE(system::cpu_quota(root).has_value());
  write("sys/fs/cgroup/cpu.max", "400000 100000\n");
  write("sys/fs/cgroup/job/cpu.max", "125000 50000\n");
  CHECK(system::cpu_quota(root) == 2.5);
  write("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "50000\n");
  CHECK(system::cpu_quota(root) == 0.5);
}

}  // namespace
}  // namespace opprof::testing
