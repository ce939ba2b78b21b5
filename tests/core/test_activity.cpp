// Folding activity records, in orders that the simulated CUPTI does not produce.
#include <doctest/doctest.h>

#include <random>

#include "activity/launch_calls.h"
#include "activity/trace.h"

namespace opprof::activity {
namespace {

struct Tracing {
  void launch(RunId run, Correlation correlation, LaunchKind kind, bool has_failed = false) {
    REQUIRE(trace.add_in_run({correlation, kind, 0}, run));
    trace.end_launch(correlation, has_failed, 0);
  }

  void begin(RunId run) {
    trace.add_run(run, true);
    trace.open_run(run, 0, true);
  }

  void deliver(Correlation correlation, int64_t duration_ns) {
    Work work;
    work.correlation = correlation;
    work.symbol = "kernel";
    work.end_ns = duration_ns;
    work.is_timed = true;
    trace.add_work(work, duration_ns, false);
  }

  Trace trace;
};

TEST_CASE_FIXTURE(Tracing, "a graph's replay ends only when every buffer of its launch is back") {
  begin(1);
  REQUIRE(trace.add_in_run({10, LaunchKind::kGraph, 0}, 1));
  const uint64_t first = trace.lend_buffer();
  const uint64_t second = trace.lend_buffer();
  trace.end_launch(10, false, 0);
  trace.close_run(1);
  trace.lend_buffer();

  deliver(10, 5);
  trace.take_buffer_back(second);
  CHECK(!trace.has_ended(1));
  deliver(10, 7);
  trace.take_buffer_back(first);
  CHECK(trace.has_ended(1));
  CHECK(trace.take_time_ns(1) == 12);

  deliver(10, 9);
  CHECK(trace.results().after_their_ops == 1);
}

TEST_CASE_FIXTURE(Tracing, "launches are found when their numbers wrap around or come out of order") {
  const std::array<Correlation, 5> numbers{UINT32_MAX - 1, 1, UINT32_MAX, 3, 2};
  for (RunId run = 1; run <= numbers.size(); ++run) {
    begin(run);
    launch(run, numbers[run - 1], LaunchKind::kKernel);
  }
  for (RunId run = numbers.size(); run > 0; --run) {
    CHECK(!trace.has_ended(run));
    deliver(numbers[run - 1], static_cast<int64_t>(run));
    CHECK(trace.take_time_ns(run) == run);
  }
}

TEST_CASE_FIXTURE(Tracing, "a launch that failed or copied nothing is not missed, and a kernel is") {
  begin(1);
  launch(1, 1, LaunchKind::kKernel, true);
  launch(1, 2, LaunchKind::kUnsure);
  CHECK(trace.has_ended(1));
  CHECK(trace.take_time_ns(1) == 0);

  // Another thread is still inside its launch.
  trace.add_outside_ops({3, LaunchKind::kKernel, 0}, {});
  trace.settle(trace.launch_count());
  CHECK(!trace.has_gone_silent());
  trace.end_launch(3, false, 0);
  trace.settle(trace.launch_count());
  CHECK(trace.has_gone_silent());
  CHECK(trace.count_missing() == 1);
}

TEST_CASE("busy time is the union of intervals that come in shuffled buffers, far past the window") {
  std::mt19937 random(15);  // NOLINT(bugprone-random-generator-seed): fixed on purpose
  std::vector<Interval> intervals(3 * GpuTime::kWindow);
  std::vector<bool> is_busy((10 * intervals.size()) + 20);
  for (size_t at = 0; at < intervals.size(); ++at) {
    const size_t start = (10 * at) + (random() % 10);
    const size_t end = start + 1 + (random() % 10);
    std::fill(is_busy.begin() + static_cast<ptrdiff_t>(start), is_busy.begin() + static_cast<ptrdiff_t>(end),
              true);
    intervals[at].start_ns = static_cast<int64_t>(start);
    intervals[at].end_ns = static_cast<int64_t>(end);
  }
  for (auto batch = intervals.begin(); batch != intervals.end(); batch += 8192)
    std::shuffle(batch, batch + 8192, random);

  GpuTime gpu;
  for (const Interval& interval : intervals) gpu.add(interval);
  gpu.finish();
  JsonWriter json;
  json.object([&] { gpu.write(json, KernelRows(), [](SiteId, const std::string*) {}); });
  const std::string expected = std::to_string(std::count(is_busy.begin(), is_busy.end(), true));
  CHECK(json.take().find("\"busy_ns\":" + expected + ",") != std::string::npos);
  CHECK(gpu.late() == 0);
}

TEST_CASE("CUDA's functions that queue work are known by their names") {
  for (const char* name :
       {"cuLaunchKernelEx_ptsz", "cudaLaunchKernelExC_v11060", "__cudaLaunchKernel_v13000"})
    CHECK(role_of(name) == ApiRole::kKernel);
  for (const char* name : {"cuMemcpyBatchAsync_v2", "cudaMemset2DAsync_v3020"})
    CHECK(role_of(name) == ApiRole::kCopy);
  for (const char* name : {"cuLaunchHostFunc_v2", "cuGraphAddMemcpyNode", "cudaStreamGetCaptureInfo_v10010"})
    CHECK(role_of(name) == ApiRole::kNone);
  CHECK(role_of("cudaGraphLaunch_ptsz_v10000") == ApiRole::kGraph);
  CHECK(role_of("cuStreamBeginCaptureToGraph") == ApiRole::kCaptureBegin);
}

}  // namespace
}  // namespace opprof::activity
