// What the core asks of a device: timing, extra runs and the peek probe.
#include "rig.h"

namespace opprof::testing {
namespace {

constexpr int64_t kMiB = 1 << 20;

struct DeviceRig : Rig {
  // A launch takes the host 5 ns.
  void launch(const Description& description, int64_t device_ns, Repeater* repeater = nullptr) {
    Call call(thread, device, id, &log);
    if (repeater != nullptr) call.repeat_before(*repeater);
    call.start();
    log.add("own");
    clock.advance(5);
    device.work(device_ns);
    call.stop();
    call.record(description);
  }

  FakeRepeater repeater_with(const std::function<bool()>& run) {
    FakeRepeater repeater(clock, {5});
    repeater.on_step = [this, run](const std::string& step) {
      log.add(step);
      return step != "run" || run();
    };
    return repeater;
  }

  Log log;
  FakeDevice device{log};
  DeviceId id = session.add_device(device);
};

TEST_CASE_FIXTURE(DeviceRig, "a device's op is timed on its stream, and the host's time is kept apart") {
  launch(op("gemm"), 700);
  CHECK(log.text == "stamp own stamp elapsed");
  CHECK(device.streams == std::vector<Stream>(2, &log));
  CHECK(saved("gemm").device == "fake:0");
  CHECK(totals("gemm").total_ns.get() == 700);
  CHECK(totals("gemm").host_ns.get() == 5);
  run(op("gemm"), 1);
  CHECK(session.snapshot().records.size() == 2);
}

TEST_CASE_FIXTURE(DeviceRig, "extra runs on a device are timed by it") {
  repeat(0, 1);
  FakeRepeater repeater = repeater_with([&] { return device.work(900), true; });
  launch(op("gemm"), 700, &repeater);
  CHECK(log.text == "open prepare stamp run stamp elapsed discard sync close stamp own stamp elapsed");
  CHECK(device.streams == std::vector<Stream>(5, &log));
  CHECK(totals("gemm").total_ns.get() == 800);
  CHECK(totals("gemm").program_ns.get() == 900);
  CHECK(program_wall_ns() == 5);
}

TEST_CASE_FIXTURE(DeviceRig, "a device is idle before a failed run's scratch memory goes") {
  repeat(0, 3);
  SUBCASE("by its result") {
    FakeRepeater repeater = repeater_with([] { return false; });
    launch(op("gemm"), 700, &repeater);
    CHECK(log.text == "open prepare stamp run stamp elapsed discard sync close stamp own stamp elapsed");
  }
  SUBCASE("by throwing") {
    FakeRepeater repeater = repeater_with([]() -> bool { throw std::bad_alloc(); });
    CHECK_THROWS_AS(launch(op("gemm"), 700, &repeater), std::bad_alloc);
    CHECK(log.text == "open prepare stamp run sync close");
  }
}

TEST_CASE_FIXTURE(DeviceRig, "a device past the 256th is refused") {
  for (int expected = 2; expected < 256; ++expected) REQUIRE(session.add_device(device) == expected);
  CHECK_THROWS_AS(session.add_device(device), std::length_error);
}

TEST_CASE_FIXTURE(DeviceRig, "the probe takes the median of five copies of half the traffic") {
  const Numbers times_ns{1, 9000, 1000, 2000, 4000, 500};
  device.copy_ns = [&, at = size_t{0}](int64_t) mutable { return times_ns.at(at++); };
  const auto peek = measure_peek(device, 2 * kMiB);
  REQUIRE(peek.has_value());
  CHECK(peek->copy_bytes == kMiB);
  CHECK(peek->bytes_per_second == 2.0 * kMiB * 1e9 / 2000);
  std::string expected = "allocate:1048576 fill allocate:1048576 copy sync";
  for (int batch = 0; batch < 5; ++batch) expected += " stamp copy stamp elapsed";
  CHECK(log.text == expected + " release release");
}

TEST_CASE_FIXTURE(DeviceRig, "the probe's rate is right from one byte to far past its largest copy") {
  for (const auto& [traffic, copied] :
       {std::array<int64_t, 2>{1, 1}, {3000, 1500}, {kMiB * kMiB, 1024 * kMiB}}) {
    const Peek peek = measure_peek(device, traffic).value();
    CHECK(peek.copy_bytes == copied);
    CHECK(peek.bytes_per_second == 2e9);
  }
  device.copy_ns = [](int64_t) { return 0; };
  CHECK_FALSE(measure_peek(device, kMiB).has_value());
}

TEST_CASE_FIXTURE(DeviceRig, "each size class is probed once a session, outside any op, if asked for") {
  launch(op("add", {3 * kMiB, kMiB}), 1);
  launch(op("copy", {3 * kMiB, 3 * kMiB}), 1);
  launch(op("view", {0, 0}), 1);
  launch(op("unknown"), 1);
  CHECK(session.snapshot().peeks.empty());
  session.options().record_peek.set(true);
  launch(op("fill", {0, kMiB}), 1);
  CHECK(log.text.find("allocate") == std::string::npos);

  const auto peeks = session.snapshot().peeks;
  REQUIRE(peeks.size() == 2);
  CHECK(peeks[0].size_class == 20);
  CHECK(peeks[1].device == "fake:0");
  CHECK(peeks[1].size_class == 22);
  CHECK(peeks[1].peek.copy_bytes == 5 * kMiB / 2);
  log = {};
  CHECK(session.snapshot().peeks.size() == 2);
  CHECK(log.text == "");

  session.start();
  launch(op("add", {3 * kMiB, kMiB}), 1);
  CHECK(session.snapshot().peeks.at(0).peek.copy_bytes == 2 * kMiB);
}

TEST_CASE_FIXTURE(DeviceRig, "with no memory the peek is unknown, until there is some") {
  session.options().record_peek.set(true);
  launch(op("add", {kMiB, kMiB}), 1);
  for (const size_t blocks : {0, 1, 2}) {
    device.most_blocks = blocks;
    const Snapshot snapshot = session.snapshot();
    CHECK(snapshot.records.size() == 1);
    CHECK(snapshot.peeks.size() == (blocks == 2 ? 1 : 0));
    CHECK(device.held_blocks() == 0);
  }
}

TEST_CASE_FIXTURE(Rig, "the host gives usable scratch memory, and refuses what it does not have") {
  for (const size_t bytes : {size_t{1}, size_t{5 * kMiB}}) {
    const Scratch from(host, bytes);
    const Scratch to(host, bytes);
    REQUIRE((from && to));
    host.fill(from.data(), bytes, nullptr);
    host.copy(to.data(), from.data(), bytes, nullptr);
    CHECK(to.data()[bytes - 1] == 1);
  }
  CHECK(host.allocate(size_t{1} << 60U) == nullptr);
  CHECK(static_cast<bool>(Scratch(host, 0)));
}

}  // namespace
}  // namespace opprof::testing
