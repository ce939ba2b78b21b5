// Whose time is whose: the clock's, a relay's, its children's, and the profiler's own.
#include <optional>

#include "core/profiler_time.h"
#include "rig.h"

namespace opprof::testing {
namespace {

TEST_CASE("the clock's cost is taken off every run") {
  Rig rig(25);
  rig.run(rig.op("once"), 100);
  rig.repeat(0, 2);
  FakeRepeater repeater(rig.clock, {100});
  rig.run_repeated(rig.op("rerun"), 100, repeater);
  CHECK(rig.totals("once").total_ns.get() == 100);
  CHECK(rig.saved("rerun").moments.sum_ns.get() == 300);
  CHECK(rig.session.snapshot().clock_cost_ns == 25);
}

TEST_CASE("a time below the clock's cost is 0") {
  Rig rig(25);
  rig.repeat(0, 1);
  FakeRepeater repeater(rig.clock, {-10});
  rig.run_repeated(rig.op("view"), -10, repeater);
  CHECK(rig.totals("view").total_ns.get() == 0);
  CHECK(rig.saved("view").buckets == Histogram::Buckets{{0, 2}});
}

TEST_CASE_FIXTURE(Rig, "a remembered record gets the figures that a lookup would") {
  const Cost cost{16, 8, 1};
  Record* const record = run(op("remembered", cost), 50);
  run(op("looked up", cost), 50);
  for (const int64_t ns : {20, 90}) {
    run(op("looked up", cost), ns);
    Call call(thread);
    take(call, ns);
    REQUIRE(call.is_plain());
    call.record_again(*record, cost);
  }
  const auto figures = [&](const std::string& name) {
    const SavedRecord found = saved(name);
    const Totals& sums = found.totals;
    return Numbers{sums.calls.get(),           sums.total_ns.get(),
                   sums.self_ns.get(),         sums.program_ns.get(),
                   sums.first_ns.get(),        sums.bytes_in.get(),
                   sums.bytes_out.get(),       static_cast<int64_t>(sums.flops.get()),
                   found.moments.min_ns.get(), found.moments.max_ns.get(),
                   found.moments.runs.get()};
  };
  CHECK(figures("remembered") == Numbers{3, 160, 160, 160, 50, 48, 24, 3, 20, 90, 3});
  CHECK(figures("looked up") == figures("remembered"));
}

TEST_CASE_FIXTURE(Rig, "a call with anything more to it is not plain") {
  Call call(thread);
  SUBCASE("a child") { run(op("child"), 0); }
  SUBCASE("an aside") {
    const ProfilerTime aside(thread);
    clock.advance(1);
  }
  SUBCASE("extra runs") {
    repeat(1, 0);
    FakeRepeater repeater(clock, {1});
    call.repeat_before(repeater);
  }
  CHECK_FALSE(call.is_plain());
}

TEST_CASE_FIXTURE(Rig, "a relay's total is its self time plus its children's totals") {
  run_around(relay("outer"), [&] {
    clock.advance(1);
    run_around(relay("inner"), [&] {
      run(op("add"), 300);
      clock.advance(20);
    });
    run(op("add"), 4000);
  });
  CHECK(totals("add").self_ns.get() == 4300);
  CHECK(totals("inner").self_ns.get() == 20);
  CHECK(totals("inner").total_ns.get() == 320);
  CHECK(totals("outer").self_ns.get() == 1);
  CHECK(totals("outer").program_ns.get() == 1);
  CHECK(totals("outer").total_ns.get() == 4321);
}

TEST_CASE_FIXTURE(Rig, "a relay pays for neither its child's extra runs nor its bookkeeping") {
  repeat(1, 1);
  FakeRepeater repeater(clock, {900, 100});
  repeater.chore_ns = 1000;
  run_around(relay("pad"), [&] {
    clock.advance(5);
    Call call(thread);
    call.repeat_before(repeater);
    take(call, 200);
    clock.advance(77);
    call.record(op("copy"));
  });
  CHECK(totals("pad").self_ns.get() == 5);
  CHECK(totals("pad").total_ns.get() == 155);
  CHECK(totals("pad").first_ns.get() == 905);
}

TEST_CASE_FIXTURE(Rig, "shares add up in any nest") {
  Dice dice;
  int rerun = 0;
  SUBCASE("run once") {}
  SUBCASE("rerun") { rerun = 3; }
  repeat(rerun, rerun);
  int64_t work_ns = 0;
  const std::function<void(int)> nest = [&](int depth) {
    const int64_t ns = dice.between(0, 1000);
    work_ns += ns;
    if (depth == 5 || (depth > 0 && dice.between(0, 3) == 0)) {
      FakeRepeater repeater(clock, {ns});
      repeater.chore_ns = 13;
      run_repeated(op("leaf"), ns, repeater);
      return;
    }
    run_around(relay(depth == 0 ? "root" : "relay"), [&] {
      clock.advance(ns);
      for (int64_t child = dice.between(1, 3); child > 0; --child) nest(depth + 1);
    });
  };
  for (int root = 0; root < 10; ++root) nest(0);
  CHECK(sum_of(session.snapshot(), &Totals::self_ns) == work_ns);
  CHECK(sum_of(session.snapshot(), &Totals::program_ns) == work_ns);
  CHECK(totals("root").total_ns.get() == work_ns);
  CHECK(program_wall_ns() == work_ns);
}

TEST_CASE_FIXTURE(Rig, "calls that end in any order count no time twice") {
  Dice dice;
  std::array<std::optional<Call>, 4> coroutines;
  int64_t ended = 0;
  for (int step = 0; step < 2000; ++step) {
    std::optional<Call>& call = coroutines.at(dice.between(0, 3));
    if (call) {
      call->stop();
      call->record(relay("task"));
      call.reset();
      ++ended;
    } else {
      call.emplace(thread).start();
    }
    clock.advance(dice.between(1, 100));
  }
  CHECK(totals("task").calls.get() == ended);
  CHECK(totals("task").self_ns.get() > 0);
  CHECK(totals("task").self_ns.get() <= summary().wall_ns);
}

TEST_CASE_FIXTURE(Rig, "an abandoned call may outlive its thread") {
  std::optional<ThreadState> other(std::in_place, session);
  std::optional<Call> call(std::in_place, *other);
  call->start();
  run_on(*other, op("add"), 10);
  other.reset();
  call->abandon();
  call.reset();
  CHECK(sum_of(session.snapshot(), &Totals::calls) == 1);
}

TEST_CASE("an owner gives way to an inner one, but not to a relay") {
  Owners owners;
  const int first = 0;
  const int second = 0;
  const int third = 0;
  {
    const Ownership outer(owners, &first, true);
    {
      const Ownership relay(owners, &second, false);
      CHECK(owners.owners_caller() == &first);
      const Ownership inner(owners, &third, true);
      CHECK(owners.owners_caller() == &third);
    }
    CHECK(owners.has_owner());
    CHECK(owners.owners_caller() == &first);
  }
  CHECK_FALSE(owners.has_owner());
}

TEST_CASE("an op that has ended is never the owner, whatever the order") {
  Dice dice;
  Owners owners;
  std::array<std::optional<Ownership>, 5> ops;
  for (int step = 0; step < 5000; ++step) {
    auto& chosen = ops.at(dice.between(0, 4));
    if (chosen) {
      chosen.reset();
    } else {
      chosen.emplace(owners, &chosen, true);
      REQUIRE(owners.owners_caller() == &chosen);
    }
    if (owners.has_owner()) {
      REQUIRE(static_cast<const std::optional<Ownership>*>(owners.owners_caller())->has_value());
    }
  }
}

TEST_CASE_FIXTURE(Rig, "an aside leaves the wall and the op around it, once") {
  run_around(relay("step"), [&] {
    clock.advance(10);
    const ProfilerTime report(thread);
    clock.advance(200);
    const ProfilerTime probe(thread);
    clock.advance(3000);
  });
  CHECK(totals("step").total_ns.get() == 10);
  CHECK(summary().wall_ns == 3210);
  CHECK(summary().extra_ns == 3200);
}

TEST_CASE_FIXTURE(Rig, "an aside takes off only time that is in the wall") {
  run(op("add"), 10);
  SUBCASE("paused") { session.pause(); }
  SUBCASE("stopped") { session.stop(); }
  {
    const ProfilerTime aside(thread);
    clock.advance(500);
  }
  CHECK(program_wall_ns() == 10);
}

TEST_CASE_FIXTURE(Rig, "an aside from before a restart takes nothing off") {
  {
    const ProfilerTime aside(thread);
    clock.advance(500);
    session.start();
    run(op("add"), 900);
  }
  CHECK(summary().extra_ns == 0);
}

}  // namespace
}  // namespace opprof::testing
