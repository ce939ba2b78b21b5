// Starting, pausing and stopping; stacks and scopes; the limits on what is kept.
#include "core/scope.h"
#include "rig.h"

namespace opprof::testing {
namespace {

TEST_CASE_FIXTURE(Rig, "the wall runs only while the session records") {
  run(op("add"), 1);
  session.resume();
  clock.advance(20);
  session.pause();
  CHECK_FALSE(session.is_recording());
  clock.advance(300);
  session.pause();
  CHECK(session.snapshot().wall_ns == 21);
  session.resume();
  CHECK(session.is_recording());
  clock.advance(4000);
  session.stop();
  clock.advance(50'000);
  session.stop();
  session.pause();
  session.resume();
  CHECK_FALSE(session.is_recording());
  CHECK(session.snapshot().wall_ns == 4021);
  CHECK(summary().wall_ns == 4021);
  CHECK(totals("add").calls.get() == 1);
}

TEST_CASE("a session that never started has nothing") {
  FakeClock clock;
  CpuDevice host(clock);
  Session session(clock, host);
  ThreadState thread(session);
  session.resume();
  clock.advance(100);
  CHECK(Call(thread).record({}) == nullptr);
  CHECK(session.snapshot().wall_ns == 0);
  CHECK(session.snapshot().threads.empty());
}

TEST_CASE_FIXTURE(Rig, "a start clears everything but the names of ops") {
  repeat(1, 1);
  FakeRepeater repeater(clock, {100});
  Description add = op("add");
  add.stack = session.extend_stack(0, {"a.py", "f", 1});
  run_repeated(add, 100, repeater);
  session.add_note("Old.");
  session.note_lost_call();
  const uint64_t table_id = thread.table_id();
  session.pause();

  session.start();
  const Snapshot cleared = session.snapshot();
  CHECK(cleared.records.empty());
  CHECK(cleared.threads.empty());
  CHECK(cleared.frames.empty());
  CHECK(cleared.notes.empty());
  CHECK(cleared.lost == 0);
  add.stack = 0;
  run(add, 7);
  CHECK(totals("add").total_ns.get() == 7);
  CHECK(totals("add").first_at_ns.get() == 0);
  CHECK(program_wall_ns() == 7);
  CHECK(thread.table_id() != table_id);
}

TEST_CASE_FIXTURE(Rig, "a thread's own pause is no part of the ops that it is inside") {
  std::function<void()> resume = [&] { thread.resume(); };
  SUBCASE("it resumes") {}
  SUBCASE("another thread resumes") {
    resume = [&] { session.resume(); };
  }
  run_around(relay("outer"), [&] {
    run_around(relay("inner"), [&] {
      clock.advance(3);
      thread.pause();
      clock.advance(1000);
      resume();
      run(op("add"), 20);
    });
    thread.pause();
    clock.advance(1000);
  });
  CHECK(totals("add").total_ns.get() == 20);
  CHECK(totals("inner").total_ns.get() == 23);
  CHECK(totals("outer").total_ns.get() == 23);
}

TEST_CASE_FIXTURE(Rig, "a call in flight is kept whole across another thread's pause") {
  run_around(op("add"), [&] {
    clock.advance(10);
    session.pause();
    clock.advance(200);
  });
  CHECK(totals("add").total_ns.get() == 210);
}

TEST_CASE_FIXTURE(Rig, "a call in flight is dropped at a stop or a start") {
  Record* const remembered = run(op("add"), 10);
  Call call(thread);
  take(call, 500);
  int64_t kept_ns = 7;
  SUBCASE("stop") {
    session.stop();
    kept_ns = 10;
  }
  SUBCASE("start") {
    session.start();
    run(op("add"), 7);  // frees `remembered`
  }
  call.record_again(*remembered, {});
  CHECK(call.record(op("add")) == nullptr);
  CHECK(totals("add").total_ns.get() == kept_ns);
}

TEST_CASE_FIXTURE(Rig, "a stack or scope from before a start cannot spoil the snapshot") {
  Description add = op("add");
  SUBCASE("stack") { add.stack = session.extend_stack(0, {"a.py", "f", 1}); }
  SUBCASE("scope") { add.scope = session.extend_scope(0, "step"); }
  session.start();
  CHECK(run(add, 10) == nullptr);
  CHECK(session.snapshot().records.empty());
}

TEST_CASE_FIXTURE(Rig, "a note is kept once") {
  for (const char* note : {"B.", "A.", "B."}) session.add_note(note);
  CHECK(session.snapshot().notes == Names{"B.", "A."});
}

TEST_CASE_FIXTURE(Rig, "stacks list the innermost frame first, and share frames") {
  const StackId helper = session.extend_stack(0, {"lib.py", "helper", 3});
  for (const int line : {10, 20, 10}) {
    Description add = op("add");
    add.stack = session.extend_stack(helper, {"main.py", "main", line});
    run(add, 1);
  }
  const Snapshot snapshot = session.snapshot();
  std::vector<Numbers> calls_and_lines;
  for (const SavedRecord& record : snapshot.records) {
    Numbers& row = calls_and_lines.emplace_back(1, record.totals.calls.get());
    for (const uint32_t frame : record.stack.frames) row.push_back(snapshot.frames.at(frame).line);
  }
  CHECK(calls_and_lines == std::vector<Numbers>{{2, 3, 10}, {1, 3, 20}});
  CHECK(snapshot.frames.size() == 3);
}

TEST_CASE_FIXTURE(Rig, "a scope lists the outermost name first, and outlives a restart") {
  const auto layer = Scope::open(Scope::open(nullptr, "step").get(), "layer");
  CHECK(Scope::open(Scope::open(nullptr, "step").get(), "layer")->id(session) == layer->id(session));
  CHECK(Scope::open(nullptr, "layer")->id(session) != layer->id(session));
  session.start();
  session.extend_scope(session.extend_scope(0, "other"), "names");
  Description add = op("add");
  add.scope = layer->id(session);
  run(add, 1);
  CHECK(saved("add").scope == Names{"step", "layer"});
}

TEST_CASE_FIXTURE(Rig, "recursion cannot grow a scope past 256 names") {
  std::shared_ptr<const Scope> scope;
  for (int depth = 1; depth <= 1000; ++depth) scope = Scope::open(scope.get(), std::to_string(depth));
  Description add = op("add");
  add.scope = scope->id(session);
  run(add, 1);
  CHECK(saved("add").scope.size() == 256);
  CHECK(saved("add").scope.back() == "256");
}

// These fill large tables on one thread, which the thread sanitizer only slows.
TEST_SUITE("limits") {
  TEST_CASE_FIXTURE(Rig, "with no room for more stacks, old ones are still found") {
    const Frame frame{"a.py", "f", 1};
    StackId stack = 0;
    for (size_t depth = 0; depth < PathInterner<Frame>::kCapacity; ++depth) {
      stack = session.extend_stack(stack, frame);
    }
    CHECK(session.snapshot().lost == 0);
    CHECK(session.extend_stack(stack, frame) == 0);
    CHECK(session.extend_stack(0, frame) == 1);
    CHECK(session.snapshot().lost == kLostStack);
  }

  TEST_CASE_FIXTURE(Rig, "the child of a scope that found no room does not pass for a root") {
    ScopeId scope = 0;
    for (size_t depth = 0; depth < PathInterner<std::string>::kCapacity; ++depth) {
      scope = session.extend_scope(scope, "old");
    }
    CHECK(Scope::open(nullptr, "old")->id(session) == 1);
    CHECK(Scope::open(Scope::open(nullptr, "new").get(), "old")->id(session) == 0);
    CHECK(session.snapshot().lost == kLostScope);
  }

  TEST_CASE_FIXTURE(Rig, "past the cap a library's new names are summed, and other ops keep theirs") {
    constexpr int64_t kRecords = Session::kRecordsWithShapes;
    const auto run_named = [&](const std::string& name, const char* library, int64_t bytes = 8) {
      Description named = op("", {bytes, 0, 0});
      named.op = session.intern_op({name, "", library});
      run(named, 3);
    };
    for (int64_t number = 0; number < kRecords + 500; ++number) run_named(std::to_string(number), "engine");
    run_named("7", "engine", 4096);
    run_named("matmul", "numpy");

    const Snapshot snapshot = session.snapshot();
    std::map<std::string, int64_t> calls;
    for (const SavedRecord& record : snapshot.records) calls[record.op.name] += record.totals.calls.get();
    CHECK(snapshot.records.size() == kRecords + 3);
    CHECK(Numbers{calls["(other ops)"], calls["7"], calls["matmul"]} == Numbers{500, 2, 1});
    CHECK(sum_of(snapshot, &Totals::total_ns) == 3 * (kRecords + 502));
    CHECK(snapshot.lost == kLostNames);

    session.start();
    run_named(std::to_string(kRecords), "engine");
    CHECK(session.snapshot().records.at(0).op.name == std::to_string(kRecords));
  }

  TEST_CASE_FIXTURE(Rig, "names and notes cannot grow without end") {
    for (size_t number = 0; number < Session::kMostNamesEver; ++number)
      session.intern_op({std::to_string(number), "", "engine"});
    Description late = op("");
    late.op = session.intern_op({"late", "", "engine"});
    run(late, 1);
    CHECK(session.op_name(late.op).name == "(other ops)");
    CHECK(session.op_name(session.intern_op({"7", "", "engine"})).name == "7");
    CHECK(session.op_name(session.intern_op({"late", "", "numpy"})).name == "late");
    for (int number = 0; number < 2000; ++number) session.add_note(std::to_string(number));

    const Snapshot snapshot = session.snapshot();
    CHECK(snapshot.lost == kLostNames);
    CHECK(snapshot.notes.size() == Session::kMostNotes + 1);
    CHECK(snapshot.notes.back() == "There were too many notes, so later ones are left out.");
  }

  TEST_CASE_FIXTURE(Rig, "past the cap records lose their shape, stack and scope, and totals stay exact") {
    session.options().record_shape.set(true);
    constexpr int64_t kShapes = 65'536;
    constexpr int64_t kStacks = kShapes + 8'192;
    constexpr int64_t kScopes = kStacks + 8'192;
    constexpr int64_t kCalls = kScopes + 100;
    const auto run_number = [&](int64_t number) {
      Description add = op("add", {16, 8, 1});
      add.shape = {&number, 1};
      const int detail = number < kShapes ? 0 : static_cast<int>(number);
      add.stack = session.extend_stack(0, {"a.py", "f", detail});
      add.scope = session.extend_scope(0, std::to_string(detail));
      run(add, 3);
    };
    for (int64_t number = 0; number < kCalls; ++number) run_number(number);
    // A record that exists goes on taking its calls.
    for (const int64_t number : {int64_t{0}, kShapes, kStacks}) run_number(number);

    const Snapshot snapshot = session.snapshot();
    Numbers kept(3);
    for (const SavedRecord& record : snapshot.records) {
      kept[0] += record.shape ? 1 : 0;
      kept[1] += record.stack.frames.empty() ? 0 : 1;
      kept[2] += record.scope.empty() ? 0 : 1;
    }
    CHECK(kept == Numbers{kShapes, kStacks, kScopes});
    REQUIRE(snapshot.records.size() == kScopes + 1);
    for (const int64_t at : {int64_t{0}, kShapes, kStacks})
      CHECK(snapshot.records[at].totals.calls.get() == 2);
    CHECK(snapshot.lost == (kLostShape | kLostStack | kLostScope));
    CHECK(sum_of(snapshot, &Totals::calls) == kCalls + 3);
    CHECK(sum_of(snapshot, &Totals::total_ns) == 3 * (kCalls + 3));
    CHECK(sum_of(snapshot, &Totals::bytes_in) == 16 * (kCalls + 3));

    session.start();
    run_number(kCalls);
    CHECK(saved("add").shape == Numbers{kCalls});
  }
}

}  // namespace
}  // namespace opprof::testing
