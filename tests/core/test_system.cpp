// What the core learns from the operating system.
#include <sys/mman.h>

#include <chrono>

#include "checks.h"
#include "platform/system.h"
#include "temporary_folder.h"

namespace opprof::testing {
namespace {

struct Machine : TemporaryFolder {
  Machine() { write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:    1000 kB\n"); }

  void limit(const std::string& group, const std::string& most, const std::string& used) const {
    write("sys/fs/cgroup" + group + "/memory.max", most + "\n");
    write("sys/fs/cgroup" + group + "/memory.current", used + "\n");
  }

  uint64_t available() const { return system::available_memory_bytes(root).value(); }
};

TEST_CASE("an exception that comes out of the library leaves none in flight") {
  CHECK_THROWS_AS(system::write_atomically("/no/such/folder/run.json", ""), std::system_error);
  CHECK(std::uncaught_exceptions() == 0);
}

TEST_CASE_FIXTURE(TemporaryFolder, "available memory is unknown where nothing tells it") {
  CHECK_FALSE(system::available_memory_bytes(root).has_value());
  write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: n/a\n");
  CHECK_FALSE(system::available_memory_bytes(root).has_value());
}

TEST_CASE_FIXTURE(Machine, "with no lower limit, available memory is the machine's") {
  CHECK(available() == 1'024'000);
  write("proc/self/cgroup", "0::/job\n");
  for (const char* most : {"max", "9000000", ""}) {
    limit("/job", most, "500");
    CHECK(available() == 1'024'000);
  }
}

TEST_CASE_FIXTURE(Machine, "the tightest group on the way up binds") {
  write("proc/self/cgroup", "0::/user/job/step\n");
  limit("/other", "1", "0");
  limit("/user/job/step", "8000", "1000");
  CHECK(available() == 7000);
  limit("/user", "9000", "6000");
  CHECK(available() == 3000);
  limit("/user", "9000", "9500");
  CHECK(available() == 0);
}

TEST_CASE_FIXTURE(Machine, "a container's limit is found at the root of its mount") {
  SUBCASE("with its own namespace") { write("proc/self/cgroup", "0::/\n"); }
  SUBCASE("with the host's") { write("proc/self/cgroup", "0::/docker/3f2a\n"); }
  limit("", "8000", "1000");
  CHECK(available() == 7000);
}

TEST_CASE_FIXTURE(Machine, "file pages that can be dropped count as free") {
  limit("", "8000", "5000");
  write("sys/fs/cgroup/memory.stat", "anon 1000\nactive_file 1500\ninactive_file 2500\n");
  CHECK(available() == 5500);
  write("sys/fs/cgroup/memory.stat", "inactive_file 6000\n");
  CHECK(available() == 8000);
}

TEST_CASE_FIXTURE(Machine, "version 1 groups bind too") {
  SUBCASE("mounted alone") { write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/job\n0::/\n"); }
  SUBCASE("mounted with others") { write("proc/self/cgroup", "5:pids:/a:memory:\n4:cpu,memory,io:/job\n"); }
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "700000\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "8000\n");
  write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 400\n");
  CHECK(available() == 3400);
}

TEST_CASE("a read-only pointer is told from a writable one, which keeps its value") {
  void* const page = mmap(nullptr, sizeof(void*), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(page != MAP_FAILED);
  *static_cast<void**>(page) = page;
  CHECK(system::is_writable(page));
  CHECK(*static_cast<void**>(page) == page);
  REQUIRE(mprotect(page, sizeof(void*), PROT_READ) == 0);
  CHECK_FALSE(system::is_writable(page));
  munmap(page, sizeof(void*));
}

// The intervals nest, so this holds however slowly the test runs.
TEST_CASE("the calibrated clock agrees with the system's") {
  const auto system_ns = [] {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::nano>(now).count();
  };
  const auto clock = system::make_clock();
  const double outer_start = system_ns();
  const int64_t start = clock->now_ns();
  const double inner_start = system_ns();
  double inner_end = inner_start;
  while (inner_end - inner_start < 2e6) inner_end = system_ns();
  const auto measured = static_cast<double>(clock->now_ns() - start);
  const double outer_end = system_ns();
  CHECK(measured >= 0.99 * (inner_end - inner_start));
  CHECK(measured <= 1.01 * (outer_end - outer_start));
}

}  // namespace
}  // namespace opprof::testing
