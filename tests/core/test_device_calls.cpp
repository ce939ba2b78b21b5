// Calls on a device: the order of stamps and waits, and the figures that come of them.
#include "device_rig.h"

namespace opprof::testing {
namespace {

using Texts = std::vector<std::string>;

TEST_CASE_FIXTURE(DeviceRig, "a call does not wait, and its time is the device's") {
  launch(op("gemm"), 700);
  launch(op("gemm"), 300);
  CHECK(log.text == "stamp own stamp stamp own stamp");
  CHECK(saved("gemm").device == "fake:0");
  CHECK(count_of("wait") == 1);
  CHECK(totals("gemm").total_ns.get() == 1000);
  CHECK(totals("gemm").first_ns.get() == 700);
  CHECK(totals("gemm").host_ns.get() == 10);
  CHECK(device.held_stamps() == 0);
  run(op("gemm"), 1);
  CHECK(session.snapshot().records.size() == 2);
}

TEST_CASE_FIXTURE(DeviceRig, "extra runs wait after the warm-up and after the timed runs") {
  repeat(2, 2);
  FakeRepeater repeater = repeater_with([&, ns = 1000]() mutable { return device.work(ns -= 100), true; });
  launch(op("gemm"), 500, &repeater);
  CHECK(log.text ==
        "open stamp run stamp stamp run stamp sync elapsed elapsed "
        "stamp run stamp stamp run stamp sync elapsed elapsed close stamp own stamp sync elapsed");
  CHECK(totals("gemm").total_ns.get() == 600);
  CHECK(totals("gemm").program_ns.get() == 900);
  CHECK(program_wall_ns() == 5);
}

TEST_CASE_FIXTURE(DeviceRig, "many extra runs hold few stamps") {
  repeat(0, 1000);
  size_t most_held = 0;
  FakeRepeater repeater =
      repeater_with([&] { return most_held = std::max(most_held, device.held_stamps()); });
  launch(op("gemm"), 1, &repeater);
  CHECK(most_held < 512);
  CHECK(saved("gemm").moments.runs.get() == 1001);
}

TEST_CASE_FIXTURE(DeviceRig, "auto takes its estimate from the device") {
  repeat(0, Options::kAutoRerun);
  clock.advance(1'000'000'000);
  FakeRepeater repeater = repeater_with([&] { return device.work(700), true; });
  repeater.can_follow = true;
  launch(op("short"), 700, &repeater);
  CHECK(saved("short").moments.runs.get() == 6);
  CHECK(totals("short").total_ns.get() == 700);
  repeater.kind = 2;
  launch(op("long"), 60'000'000, &repeater);
  CHECK(saved("long").moments.runs.get() == 1);
}

TEST_CASE_FIXTURE(DeviceRig, "a device is idle before a failed run's scratch memory goes") {
  repeat(0, 3);
  SUBCASE("by its result") {
    FakeRepeater repeater = repeater_with([] { return false; });
    launch(op("gemm"), 700, &repeater);
    CHECK(log.text == "open stamp run stamp sync elapsed close stamp own stamp");
  }
  SUBCASE("by throwing") {
    FakeRepeater repeater = repeater_with([]() -> bool { throw std::bad_alloc(); });
    CHECK_THROWS_AS(launch(op("gemm"), 700, &repeater), std::bad_alloc);
    CHECK(log.text == "open stamp run sync close");
    CHECK(device.held_stamps() == 0);
  }
}

TEST_CASE_FIXTURE(DeviceRig,
                  "whichever device call fails, the program's call is made, and no figure is wrong") {
  repeat(1, 1);
  FakeRepeater repeater = repeater_with([&] { return device.work(700), true; });
  for (int failing = 0; failing < 12; ++failing) {
    session.start();
    log = {};
    device.fails = [at = 0, failing](const std::string&) mutable { return at++ == failing; };
    launch(op("gemm"), 700, &repeater);
    const Snapshot snapshot = session.snapshot();
    CHECK(count_of("own") == 1);
    CHECK(snapshot.notes.size() == 1);
    CHECK(snapshot.records.size() == (failing < 8 ? 1 : 0));
    CHECK(sum_of(snapshot, &Totals::total_ns) == (failing < 8 ? 700 : 0));
    CHECK(device.held_stamps() == 0);
  }
}

TEST_CASE_FIXTURE(DeviceRig, "calls that a lost device never finishes are left out, with one note") {
  for (int call = 0; call < 3; ++call) launch(op("gemm"), 700);
  device.fails = [](const std::string&) { return true; };
  const Snapshot snapshot = session.snapshot();
  CHECK(snapshot.records.empty());
  CHECK(snapshot.notes == Texts{"fake:0: wait failed. Calls that could not be timed are left out."});
}

TEST_CASE_FIXTURE(DeviceRig, "unfinished calls are bounded, and a stuck stream holds up no other") {
  constexpr int64_t kCalls = 3 * PendingCalls::kMostCalls;
  SUBCASE("one stream that lags") {
    for (int call = 0; call < kCalls; ++call) launch(op("add"), 10);
    CHECK(count_of("wait") > 0);
  }
  SUBCASE("another that is stuck") {
    launch(op("stuck"), 10, nullptr, &log);
    for (int call = 0; call < kCalls; ++call) launch(op("add"), 10), device.finish(nullptr);
    CHECK(count_of("wait") == 0);
  }
  CHECK(device.held_stamps() <= 2 * PendingCalls::kMostCalls);
  CHECK(totals("add").total_ns.get() == 10 * kCalls);
}

TEST_CASE_FIXTURE(DeviceRig, "a start drops unfinished calls, and a stop keeps them") {
  launch(op("old"), 10);
  session.start();
  launch(op("new"), 10);
  session.stop();
  CHECK(session.snapshot().records.size() == 1);
  CHECK(totals("new").total_ns.get() == 10);
  CHECK(device.held_stamps() == 0);
}

TEST_CASE_FIXTURE(DeviceRig, "relays wait for the device's times below them") {
  session.expect_devices();
  const auto relay_around = [&](const char* name, const std::function<void()>& body) {
    Call call(thread);
    call.await_children();
    call.start();
    clock.advance(1);
    body();
    call.stop();
    call.record(relay(name));
  };
  launch(op("before"), 50'000);
  relay_around("outer", [&] {
    relay_around("inner", [&] { launch(op("gemm"), 700), run(op("host"), 20); });
    launch(op("add"), 300, nullptr, &log);
  });
  launch(op("after"), 50'000);
  CHECK(count_of("wait") == 0);
  CHECK(totals("inner").total_ns.get() == 721);
  CHECK(totals("outer").total_ns.get() == 1022);
  CHECK(totals("outer").self_ns.get() == 1);
}

TEST_CASE_FIXTURE(DeviceRig, "compilation is kept out of the device's time and the host's") {
  Call call(thread);
  call.time_on(queue(), Call::Timing::kAlways);
  call.start();
  device.work(100);
  call.begin_compiling();
  clock.advance(9000), device.work(9000);
  call.end_compiling();
  clock.advance(5), device.work(200);
  call.stop();
  call.record(op("add"));
  const Totals add = totals("add");
  CHECK(Numbers{add.total_ns.get(), add.host_ns.get(), add.compile_ns.get(), add.first_ns.get()} ==
        Numbers{300, 5, 9000, 9300});
}

TEST_CASE_FIXTURE(DeviceRig, "a call is timed on a device only from its first work there") {
  for (const bool is_used : {false, true}) {
    Call call(thread);
    call.time_on(queue(), Call::Timing::kIfUsed);
    call.start();
    clock.advance(5), device.work(999);
    if (is_used) call.note_device_work(queue()), device.work(700);
    call.stop();
    call.record(op(is_used ? "copy" : "view"));
  }
  CHECK(saved("view").device == "cpu");
  CHECK(totals("view").total_ns.get() == 5);
  CHECK(totals("copy").total_ns.get() == 700);
}

TEST_CASE_FIXTURE(DeviceRig, "sync and flush_cache work outside the stamps") {
  session.options().sync.set(true);
  session.options().flush_cache.set(true);
  repeat(1, 1);
  FakeRepeater repeater = repeater_with([&] { return device.work(700), true; });
  launch(op("gemm"), 700, &repeater);
  CHECK(log.text ==
        "open stamp run stamp sync elapsed flush stamp run stamp sync elapsed close "
        "sync_all flush stamp own stamp sync_all elapsed");
  CHECK(totals("gemm").total_ns.get() == 700);
  CHECK(totals("gemm").warm_calls.get() == 0);
  CHECK(session.snapshot().notes == Texts{"The caches of fake:0 were flushed before each timed run."});
}

TEST_CASE_FIXTURE(DeviceRig, "during a capture nothing waits or is rerun") {
  session.options().sync.set(true);
  repeat(1, 1);
  session.set_capturing(true);
  FakeRepeater repeater = repeater_with([] { return true; });
  launch(op("gemm"), 700, &repeater);
  CHECK(session.snapshot().notes.size() == 1);
  CHECK(log.text == "stamp own stamp");
  session.set_capturing(false);
  CHECK(saved("gemm").key.once == NoRerunReason::kCapture);
}

TEST_CASE_FIXTURE(DeviceRig, "during a capture no stamp is asked about, however many wait") {
  const Description add = op("add");
  const int64_t calls = PendingCalls::kMostCalls + 100;
  session.set_capturing(true);
  for (int64_t done = 0; done < calls; ++done) launch(add, 1);
  CHECK(session.snapshot().records.empty());
  session.set_capturing(false);
  CHECK(totals("add").calls.get() == calls);
}

TEST_CASE_FIXTURE(DeviceRig, "a device past the 256th is refused") {
  std::list<FakeDevice> devices;
  for (int id = 1; id < 256; ++id) REQUIRE(session.device_id(devices.emplace_back(log)) == id);
  CHECK(session.device_id(devices.front()) == 1);
  CHECK_THROWS_AS(session.device_id(device), std::length_error);
}

// Its work is always done, and takes 7 ns. It shares nothing between threads.
struct InstantDevice : FakeDevice {
  using FakeDevice::FakeDevice;
  Stamp stamp(Stream /*stream*/) override { return 0; }
  void discard(Stamp /*stamp*/) noexcept override {}
  bool has_reached(Stamp /*stamp*/) override { return true; }
  int64_t elapsed_ns(Stamp /*start*/, Stamp /*end*/) override { return 7; }
};

TEST_CASE_FIXTURE(DeviceRig, "threads may launch and end while another takes snapshots") {
  InstantDevice instant(log);
  const Queue shared{&instant, session.device_id(instant), nullptr};
  const Description add = op("add");
  std::atomic<int> running = 4;
  std::vector<std::thread> threads(4);
  for (std::thread& launcher : threads) {
    launcher = std::thread([&] {
      ThreadState state(session);
      for (int done = 0; done < 2001; ++done) {
        Call call(state);
        call.time_on(shared, Call::Timing::kAlways);
        take(call, 0);
        call.record(add);
      }
      --running;
    });
  }
  while (running > 0) session.snapshot();
  for (std::thread& launcher : threads) launcher.join();
  CHECK(totals("add").total_ns.get() == 4 * 2001 * 7);
}

}  // namespace
}  // namespace opprof::testing
