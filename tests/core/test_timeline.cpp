#include "rig.h"

namespace opprof::testing {
namespace {

using Numbers = std::vector<int64_t>;

struct TimelineRig : Rig {
  TimelineRig() { session.options().record_timeline.set(true); }
};

std::vector<std::string> names_on(const SavedTrack& track, const Snapshot& snapshot) {
  std::vector<std::string> names;
  names.reserve(track.records.size());
  for (const uint32_t record : track.records) names.push_back(snapshot.records.at(record).op.name);
  return names;
}

TEST_CASE("there is no timeline unless it is asked for") {
  Rig rig;
  rig.run(rig.op("add"), 10);
  CHECK(rig.session.snapshot().tracks.empty());
}

TEST_CASE("each call is an event, and a relay's spans its children's") {
  TimelineRig rig;
  rig.clock.advance(100);
  rig.run_around(rig.relay("pad"), [&] {
    rig.clock.advance(5);
    rig.run(rig.op("copy"), 30);
  });
  rig.run(rig.op("copy"), 7);

  const Snapshot snapshot = rig.session.snapshot();
  const SavedTrack& track = snapshot.tracks.at(0);
  CHECK(names_on(track, snapshot) == std::vector<std::string>{"copy", "pad", "copy"});
  CHECK(track.start_ns == Numbers{105, 100, 135});
  CHECK(track.duration_ns == Numbers{30, 35, 7});
}

TEST_CASE("an ended thread keeps its track") {
  TimelineRig rig;
  for (const int64_t ns : {10, 20}) {
    ThreadState worker(rig.session);
    rig.run_on(worker, rig.op("add"), ns);
  }
  const Snapshot snapshot = rig.session.snapshot();
  REQUIRE(snapshot.tracks.size() == 2);
  CHECK(snapshot.tracks[0].owner.thread != snapshot.tracks[1].owner.thread);
  CHECK(names_on(snapshot.tracks[1], snapshot) == std::vector<std::string>{"add"});
  CHECK(snapshot.tracks[1].duration_ns == Numbers{20});
}

TEST_CASE("events past the room are counted, and the totals stay exact") {
  TimelineRig rig;
  const Description add = rig.op("add");
  for (int64_t call = 0; call < Track::kMostEvents + 5; ++call) rig.run(add, 1);
  {
    ThreadState late(rig.session);
    rig.run_on(late, add, 1);
  }
  const Snapshot snapshot = rig.session.snapshot();
  CHECK(snapshot.tracks.size() == 1);
  CHECK(snapshot.tracks[0].records.size() == Track::kMostEvents);
  CHECK(snapshot.dropped_events == 6);
  CHECK(sum_of(snapshot, &Totals::calls) == Track::kMostEvents + 6);

  rig.session.start();
  rig.run(add, 1);
  CHECK(rig.session.snapshot().tracks.at(0).records.size() == 1);
}

TEST_CASE("times handed in for a device queue up behind each other") {
  TimelineRig rig;
  CpuDevice other(rig.clock);
  const Queue queue{&other, rig.session.device_id(other), nullptr};
  const int64_t launch_ns = rig.clock.now_ns() + 10;
  for (const int64_t ns : {500, 300}) {
    Call call(rig.thread);
    call.set_measured_time(queue, launch_ns, ns);
    call.record(rig.op("kernel"));
  }
  const Snapshot snapshot = rig.session.snapshot();
  REQUIRE(snapshot.tracks.size() == 1);
  CHECK(snapshot.tracks[0].start_ns == Numbers{10, 510});
  CHECK(rig.totals("kernel").total_ns.get() == 800);
}

TEST_CASE("times handed in for the host are children of the open call") {
  TimelineRig rig;
  rig.run_around(rig.relay("graph"), [&] {
    const int64_t began_ns = rig.clock.now_ns();
    rig.clock.advance(1000);
    for (const int64_t offset_ns : {0, 450}) {
      Call call(rig.thread);
      call.set_measured_time({&rig.host, kHostDevice, nullptr}, began_ns + offset_ns, 400);
      call.record(rig.op("node"));
    }
  });
  CHECK(rig.totals("node").total_ns.get() == 800);
  CHECK(rig.totals("graph").self_ns.get() == 200);
  CHECK(rig.session.snapshot().tracks.at(0).start_ns == Numbers{0, 450, 0});
}

TEST_CASE("labels tell records apart, and counters add up over ended threads") {
  Rig rig;
  const CounterId misses = rig.session.intern_counter("misses");
  for (const char* layer : {"1", "2", "1"}) {
    ThreadState worker(rig.session);
    Description description = rig.op("add");
    description.labels =
        rig.session.extend_labels(rig.session.extend_labels(0, {"phase", "forward"}), {"layer", layer});
    rig.run_on(worker, description, 10)->add_counter(misses, 7);
  }
  const Snapshot snapshot = rig.session.snapshot();
  REQUIRE(snapshot.records.size() == 2);
  CHECK(snapshot.records[0].labels ==
        std::map<std::string, std::string>{{"layer", "1"}, {"phase", "forward"}});
  CHECK(snapshot.records[0].counters.at("misses") == 14);
  CHECK(snapshot.records[1].counters.at("misses") == 7);
}

}  // namespace
}  // namespace opprof::testing
