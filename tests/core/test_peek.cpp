// The peek probe, and the host as a device.
#include "device_rig.h"

namespace opprof::testing {
namespace {

constexpr int64_t kMiB = 1 << 20;

TEST_CASE_FIXTURE(DeviceRig, "the probe takes the median of five copies of half the traffic") {
  const Numbers times_ns{1, 9000, 1000, 2000, 4000, 500};
  device.copy_ns = [&, at = size_t{0}](int64_t) mutable { return times_ns.at(at++); };
  const auto peek = measure_peek(device, 2 * kMiB);
  REQUIRE(peek.has_value());
  CHECK(peek->copy_bytes == kMiB);
  CHECK(peek->bytes_per_second == 2.0 * kMiB * 1e9 / 2000);
  std::string expected = "allocate:1048576 fill allocate:1048576 copy sync";
  for (int batch = 0; batch < 5; ++batch) expected += " stamp copy stamp sync elapsed";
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

TEST_CASE_FIXTURE(DeviceRig, "a probe that fails leaves a note, and the records") {
  session.options().record_peek.set(true);
  launch(op("add", {kMiB, kMiB}), 1);
  device.fails = [](const std::string& step) { return step == "fill"; };
  const Snapshot snapshot = session.snapshot();
  CHECK(snapshot.records.size() == 1);
  CHECK(snapshot.peeks.empty());
  CHECK(snapshot.notes == std::vector<std::string>{"fake:0: fill failed. Peek is unknown."});
  CHECK(device.held_blocks() == 0);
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
