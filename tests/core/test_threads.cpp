// Threads and fork. The thread sanitizer is half of each test here.
#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <thread>

#include "core/profiler_time.h"
#include "core/scope.h"
#include "platform/system.h"
#include "rig.h"

namespace opprof::testing {
namespace {

// Runs `work` on several threads, and `meanwhile` on this one until they have all ended.
void race(int count, const std::function<void()>& work, const std::function<void()>& meanwhile) {
  std::atomic<int> running{count};
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int at = 0; at < count; ++at) {
    threads.emplace_back([&] {
      work();
      running.fetch_sub(1, std::memory_order_relaxed);
    });
  }
  while (running.load(std::memory_order_relaxed) > 0) meanwhile();
  for (std::thread& thread : threads) thread.join();
}

// For calls that each read 16 bytes and write 8.
bool is_whole(const SavedRecord& record) {
  const Totals& totals = record.totals;
  return totals.bytes_in.get() == 16 * totals.calls.get() &&
         totals.bytes_out.get() == 8 * totals.calls.get() && record.moments.runs.get() >= totals.calls.get();
}

void run_in_process_session(const std::string& name) {
  Description description;
  description.op = Session::instance().intern_op({name, ""});
  Call call(ThreadState::current());
  call.start();
  call.stop();
  call.record(description);
}

TEST_CASE_FIXTURE(Rig, "the starting thread's wall counts from the start, another's from its first op") {
  clock.advance(1000);
  run(op("here"), 1);
  std::optional<ThreadState> other;
  int64_t os_id = 0;
  std::thread([&] {
    os_id = system::thread_id();
    run_on(other.emplace(session), op("there"), 20);
  }).join();
  clock.advance(300);

  const auto threads = session.snapshot().threads;
  REQUIRE(threads.size() == 2);
  CHECK(threads[0].wall_ns == 1321);
  CHECK(threads[1].wall_ns == 320);
  CHECK(threads[1].os_id == os_id);
  CHECK(saved("here").thread == threads[0].id);
  CHECK(saved("there").thread == threads[1].id);
  CHECK(other->table_id() != thread.table_id());
}

TEST_CASE_FIXTURE(Rig, "ended threads fold into one") {
  session.options().record_shape.set(true);
  const Numbers dims{4, 5};
  Description add = op("add", {16, 8, 1});
  add.shape = {dims.data(), 2};
  for (const int64_t ns : {200, 100, 300}) {
    std::thread([&] {
      ThreadState state(session);
      run_on(state, add, ns);
      const ProfilerTime aside(state);
      clock.advance(5);
    }).join();
    std::thread([&] { const ThreadState idle(session); }).join();
    clock.advance(10'000);
  }
  REQUIRE(session.snapshot().threads.size() == 1);
  CHECK(summary().id == kEndedThreadsId);
  CHECK(summary().count == 3);
  CHECK(summary().wall_ns == 615);
  CHECK(summary().extra_ns == 15);
  const SavedRecord record = saved("add");
  CHECK(record.thread == kEndedThreadsId);
  CHECK(record.shape == dims);
  CHECK(record.totals.total_ns.get() == 600);
  CHECK(record.totals.first_ns.get() == 200);
  CHECK(record.moments.min_ns.get() == 100);
  CHECK(record.buckets == Histogram::Buckets{{96, 1}, {192, 1}, {288, 1}});
}

TEST_CASE_FIXTURE(Rig, "a thread that ends after a restart brings no old records") {
  {
    ThreadState other(session);
    run_on(other, op("add"), 1);
    session.start();
  }
  CHECK(session.snapshot().records.empty());
}

TEST_CASE_FIXTURE(Rig, "snapshots of eight busy threads are whole, and the last is exact") {
  const std::array ops{op("add", {16, 8, 1}), op("multiply", {16, 8, 1})};
  int64_t seen = 0;
  bool is_sound = true;
  const auto work = [&] {
    ThreadState state(session);
    for (size_t call = 0; call < 10'000; ++call) run_on(state, ops[call % 2], 1);
  };
  race(8, work, [&] {
    const Snapshot snapshot = session.snapshot();
    const int64_t before = std::exchange(seen, sum_of(snapshot, &Totals::calls));
    is_sound &= seen >= before && std::all_of(snapshot.records.begin(), snapshot.records.end(), is_whole);
  });
  CHECK(is_sound);
  CHECK(totals("add").calls.get() == 40'000);
  CHECK(totals("multiply").calls.get() == 40'000);
  CHECK(summary().count == 8);
}

TEST_CASE_FIXTURE(Rig, "threads may record, begin and end while another starts, pauses and stops") {
  const auto scope = Scope::open(Scope::open(nullptr, "step").get(), "layer");
  std::atomic<int> rounds{0};
  std::atomic<int> recorded{0};
  const auto work = [&] {
    while (rounds.load(std::memory_order_relaxed) < 300 || recorded.load(std::memory_order_relaxed) < 300) {
      ThreadState state(session);
      for (int64_t line = 0; line < 8; ++line) {
        Description add = op("add", {16, 8, 1});
        add.shape = {&line, 1};
        add.scope = scope->id(session);
        add.stack = session.extend_stack(0, {"a.py", "f", static_cast<int>(line)});
        FakeRepeater repeater(clock, {10});
        repeater.can_follow = true;
        Call call(state);
        call.repeat_before(repeater);
        take(call, 10);
        call.repeat_after(repeater);
        if (Record* record = call.record(add)) {
          recorded.fetch_add(1, std::memory_order_relaxed);
          std::this_thread::yield();
          call.record_again(*record, add.cost);
        }
        const ProfilerTime aside(state);
      }
    }
  };
  Dice dice;
  bool is_sound = true;
  race(3, work, [&] {
    const std::array steps{&Session::start, &Session::stop, &Session::pause, &Session::resume};
    (session.*steps.at(dice.between(0, 3)))();
    repeat(static_cast<int>(dice.between(0, 1)), static_cast<int>(dice.between(Options::kAutoRerun, 1)));
    session.options().record_shape.set(dice.between(0, 1) == 1);
    session.options().record_peek.set(dice.between(0, 9) == 0);
    std::this_thread::yield();
    try {
      const auto records = session.snapshot().records;
      is_sound &= std::all_of(records.begin(), records.end(), is_whole);
    } catch (const std::exception&) {
      is_sound = false;
    }
    rounds.fetch_add(1, std::memory_order_relaxed);
  });
  CHECK(is_sound);
}

TEST_CASE("a thread's state in the process's session ends with it") {
  struct LastOp {
    ~LastOp() { run_in_process_session("add"); }
  };
  Session& session = Session::instance();
  session.start();
  std::thread([] {
    thread_local const LastOp last;
    run_in_process_session("add");
  }).join();
  session.stop();
  const Snapshot snapshot = session.snapshot();
  REQUIRE(snapshot.records.size() == 1);
  CHECK(snapshot.records[0].thread == kEndedThreadsId);
  CHECK(snapshot.records[0].totals.calls.get() == 2);
}

TEST_CASE("a forked child goes on as its parent was, with no records") {
  Session& session = Session::instance();
  session.start();
  run_in_process_session("parent");
  SUBCASE("recording") {}
  SUBCASE("paused") { session.pause(); }
  const bool was_recording = session.is_recording();
  const auto child_is_right = [&] {
    if (session.is_recording() != was_recording || !session.snapshot().records.empty()) return false;
    session.resume();
    run_in_process_session("child");
    const Snapshot snapshot = session.snapshot();
    return snapshot.records.size() == 1 && snapshot.threads.at(0).os_id == getpid();
  };

  // The other thread keeps taking the session's lock. It allocates nothing meanwhile, since a sanitizer's
  // allocator may not survive a fork.
  std::atomic<bool> is_ready{false};
  std::atomic<bool> is_done{false};
  std::thread other([&] {
    run_in_process_session("other");
    is_ready = true;
    while (!is_done) session.intern_op({"other", ""});
  });
  while (!is_ready) std::this_thread::yield();
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);  // a deadlock fails the test, and does not hang it
      _exit(child_is_right() ? 0 : 1);
    }
    int status = -1;
    if (child > 0) waitpid(child, &status, 0);
    CHECK(status == 0);
  }
  is_done = true;
  other.join();
  session.stop();
  CHECK(sum_of(session.snapshot(), &Totals::calls) == 2);
}

}  // namespace
}  // namespace opprof::testing
