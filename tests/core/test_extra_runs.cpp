// The warm-up and rerun loop, and `rerun=auto`.
#include "rig.h"

namespace opprof::testing {
namespace {

constexpr int64_t kMs = 1'000'000;

TEST_CASE_FIXTURE(Rig, "a call's time is the mean of its timed runs, and the program's is its first run") {
  repeat(2, 3);
  FakeRepeater repeater(clock, {9000, 5000, 100, 200, 300});
  repeater.chore_ns = 7;
  run_repeated(op("add", {16, 8, 1}), 400, repeater);

  const SavedRecord record = saved("add");
  CHECK(record.totals.calls.get() == 1);
  CHECK(record.totals.warm_calls.get() == 1);
  CHECK(record.totals.total_ns.get() == 250);
  CHECK(record.totals.self_ns.get() == 250);
  CHECK(record.totals.program_ns.get() == 9000);
  CHECK(record.totals.first_ns.get() == 9000);
  CHECK(record.totals.bytes_in.get() == 16);
  CHECK(record.totals.flops.get() == 1);
  CHECK(record.moments.runs.get() == 4);
  CHECK(record.moments.min_ns.get() == 100);
  CHECK(record.moments.max_ns.get() == 400);
  CHECK(record.moments.sum_squares.get() == 300'000);
  CHECK(record.buckets == Histogram::Buckets{{96, 1}, {192, 1}, {288, 1}, {384, 1}});
  CHECK(summary().wall_ns == 15'000 + (12 * 7));
  CHECK(program_wall_ns() == 9000);
}

TEST_CASE_FIXTURE(Rig, "means are rounded and summed over calls") {
  repeat(0, 2);
  FakeRepeater repeater(clock, {11, 11, 1000, 1000});
  run_repeated(op("add"), 10, repeater);
  run_repeated(op("add"), 1001, repeater);
  CHECK(totals("add").total_ns.get() == 11 + 1000);
  CHECK(totals("add").program_ns.get() == 11 + 1000);
  CHECK(totals("add").first_ns.get() == 11);
  CHECK(saved("add").moments.runs.get() == 6);
}

TEST_CASE_FIXTURE(Rig, "with only a warm-up, the program's call is the one timed run") {
  repeat(1, 0);
  FakeRepeater repeater(clock, {900});
  run_repeated(op("add"), 100, repeater);
  CHECK(saved("add").moments.runs.get() == 1);
  CHECK(totals("add").total_ns.get() == 100);
  CHECK(totals("add").program_ns.get() == 900);
}

TEST_CASE_FIXTURE(Rig, "a repeater is called in order, and only if runs are wanted") {
  FakeRepeater repeater(clock, {1});
  repeater.can_follow = true;
  run_repeated(op("add"), 1, repeater);
  CHECK(repeater.log.text == "");
  repeat(1, 1);
  run_repeated(op("add"), 1, repeater);
  CHECK(repeater.log.text == "open prepare run discard prepare run discard close");
}

TEST_CASE_FIXTURE(Rig, "after a failed step the repeater is closed, and the call counts as run once") {
  repeat(0, 5);
  FakeRepeater repeater(clock, {30});
  repeater.chore_ns = 7;
  std::string last_steps;
  SUBCASE("open") { last_steps = "open"; }
  SUBCASE("prepare") { last_steps = "open prepare run discard prepare"; }
  SUBCASE("run") { last_steps = "open prepare run discard prepare run"; }
  repeater.on_step = [&](const std::string&) { return repeater.log.text != last_steps; };
  run_repeated(op("add"), 100, repeater);

  CHECK(repeater.log.text == last_steps + (repeater.runs == 2 ? " discard close" : " close"));
  CHECK(saved("add").moments.runs.get() == 1);
  CHECK(totals("add").warm_calls.get() == 0);
  CHECK(totals("add").total_ns.get() == 100);
  CHECK(totals("add").program_ns.get() == 100);
  CHECK(program_wall_ns() == 100);
}

TEST_CASE_FIXTURE(Rig, "a repeater that throws is closed, and its time is not the program's") {
  repeat(0, 5);
  FakeRepeater repeater(clock, {30});
  repeater.chore_ns = 7;
  repeater.on_step = [](const std::string& step) { return step != "run" ? true : throw std::bad_alloc(); };
  CHECK_THROWS_AS(run_repeated(op("add"), 100, repeater), std::bad_alloc);
  run(op("add"), 100);
  CHECK(repeater.log.text == "open prepare run close");
  CHECK(program_wall_ns() == 100);
}

TEST_CASE_FIXTURE(Rig, "a call that raised does not take the times of runs that did not") {
  repeat(0, 3);
  FakeRepeater repeater(clock, {5000});
  Description add = op("add");
  add.failed = true;
  run_repeated(add, 100, repeater);
  CHECK(totals("add").total_ns.get() == 100);
  CHECK(saved("add").moments.max_ns.get() == 100);
  CHECK(program_wall_ns() == 100);
}

TEST_CASE_FIXTURE(Rig, "a stop or a restart ends the extra runs") {
  repeat(0, 1000);
  auto interrupt = &Session::stop;
  SUBCASE("stop") {}
  SUBCASE("restart") { interrupt = &Session::start; }
  SUBCASE("with the largest flags") { repeat(INT32_MAX, INT32_MAX); }
  FakeRepeater repeater(clock, {10});
  repeater.on_step = [&](const std::string& step) {
    if (step == "run" && repeater.runs == 2) (session.*interrupt)();
    return true;
  };
  CHECK(run_repeated(op("add"), 10, repeater) == nullptr);
  CHECK(repeater.log.text == "open prepare run discard prepare run discard close");
}

// The session is old enough that only the op's own allowance binds.
struct AutoRig : Rig {
  AutoRig() {
    repeat(0, Options::kAutoRerun);
    clock.advance(100'000 * kMs);
  }
};

TEST_CASE_FIXTURE(AutoRig, "auto stops once the time is steady") {
  FakeRepeater repeater(clock, {100});
  run_repeated(op("add"), 100, repeater);
  CHECK(repeater.runs == 0);
  for (int call = 0; call < 9; ++call) run_repeated(op("add"), 100, repeater);
  CHECK(repeater.runs == 5);
  CHECK(saved("add").moments.runs.get() == 15);
  CHECK(totals("add").warm_calls.get() == 1);
  CHECK(totals("add").total_ns.get() == 1000);
}

TEST_CASE_FIXTURE(AutoRig, "auto reruns until the mean's standard error is 1 %, or 1,000 times") {
  // With a deviation of 9.5 %, the error is 9.5 % / sqrt(runs - 1).
  FakeRepeater noisy(clock, {905, 1095});
  FakeRepeater wild(clock, {1, 1000});
  wild.kind = 2;
  for (int call = 0; call < 3; ++call) {
    run_repeated(op("noisy"), 1000, noisy);
    run_repeated(op("wild"), 1000, wild);
  }
  CHECK(noisy.runs == 92);
  CHECK(wild.runs == 1000);
}

TEST_CASE_FIXTURE(AutoRig, "auto may follow a first call, which stays the program's time") {
  repeat(2, Options::kAutoRerun);
  FakeRepeater repeater(clock, {100});
  repeater.can_follow = true;
  run_repeated(op("add"), 700, repeater);
  CHECK(repeater.runs == 2 + 5);
  CHECK(totals("add").total_ns.get() == 200);
  CHECK(totals("add").program_ns.get() == 700);
  CHECK(totals("add").first_ns.get() == 700);
  CHECK(summary().extra_ns == 700);
}

TEST_CASE_FIXTURE(AutoRig, "auto spends at most 50 ms on each op and size, in each session") {
  for (int start = 0; start < 2; ++start) {
    for (const uint64_t kind : {1, 2}) {
      FakeRepeater repeater(clock, {1 * kMs, 3 * kMs});
      repeater.kind = kind;
      for (int call = 0; call < 20; ++call) run_repeated(op("add"), 2 * kMs, repeater);
      CHECK(repeater.runs == 25);  // 49 ms
    }
    session.start();
    clock.advance(1000 * kMs);
  }
}

TEST_CASE_FIXTURE(AutoRig, "auto leaves alone an op whose runs would not fit") {
  int64_t ns = 51 * kMs;
  SUBCASE("one run") {}
  SUBCASE("the warm-up and one run") {
    repeat(2, Options::kAutoRerun);
    ns = 17 * kMs;
  }
  FakeRepeater repeater(clock, {ns});
  repeater.can_follow = true;
  for (int call = 0; call < 3; ++call) run_repeated(op("solve"), ns, repeater);
  CHECK(repeater.log.text == "");
}

TEST_CASE_FIXTURE(AutoRig, "auto reruns an op whose first call alone was too slow to fit") {
  FakeRepeater repeater(clock, {100});
  run_repeated(op("add"), 60 * kMs, repeater);
  for (int call = 0; call < 2; ++call) run_repeated(op("add"), 100, repeater);
  CHECK(repeater.runs == 5);
}

TEST_CASE_FIXTURE(AutoRig, "auto gives up on an op whose runs keep failing") {
  FakeRepeater repeater(clock, {10 * kMs});
  bool throws = false;
  SUBCASE("by their result") {}
  SUBCASE("by throwing") { throws = true; }
  repeater.on_step = [&](const std::string& step) {
    if (step == "run" && throws) throw std::bad_alloc();
    return step != "run";
  };
  for (int call = 0; call < 20; ++call) {
    try {
      run_repeated(op("add"), 10 * kMs, repeater);
    } catch (const std::bad_alloc&) {
      CHECK(throws);
    }
  }
  CHECK(repeater.runs == 5);
}

TEST_CASE_FIXTURE(Rig, "auto at most doubles the run, at every moment") {
  Dice dice;
  repeat(1, Options::kAutoRerun);
  int64_t unprofiled_ns = 0;
  for (int call = 0; call < 500; ++call) {
    const int64_t kind = dice.between(1, 200);
    const int64_t ns = kind * 1000;
    FakeRepeater repeater(clock, {ns, ns * 3 / 2, ns / 2});
    repeater.kind = static_cast<uint64_t>(kind);
    repeater.can_follow = kind % 2 == 0;
    repeater.chore_ns = 50;
    run_repeated(op("add"), ns, repeater);
    unprofiled_ns += ns;
    REQUIRE(summary().wall_ns <= 2 * unprofiled_ns);
  }
  CHECK(summary().wall_ns > unprofiled_ns * 3 / 2);
  CHECK(program_wall_ns() == unprofiled_ns);
}

TEST_CASE("auto remembers a bounded number of ops") {
  AutoRerun budget;
  const RerunHistory* const first = budget.history(0);
  for (uint64_t rerun_key = 1; rerun_key < AutoRerun::kMostKeys; ++rerun_key) budget.history(rerun_key);
  CHECK(budget.history(AutoRerun::kMostKeys) == nullptr);
  CHECK(budget.history(0) == first);
}

}  // namespace
}  // namespace opprof::testing
