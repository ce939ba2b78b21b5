// Holds, launch weights and gaps, on a device whose spans include idle time; and relays that end elsewhere.
#include <thread>

#include "device_rig.h"

namespace opprof::testing {
namespace {

struct EventDevice : FakeDevice {
  struct LoggedHold : Hold {
    explicit LoggedHold(Log& to) : log(to) { log.add("hold"); }
    ~LoggedHold() override { log.add("release"); }
    Log& log;
  };

  explicit EventDevice(Log& to) : FakeDevice(to), log(to) {}
  bool spans_include_idle() const override { return true; }
  bool is_busy(Stream /*stream*/) override { return busy; }
  bool has_reached(Stamp stamp) override { return !is_behind && FakeDevice::has_reached(stamp); }
  std::unique_ptr<Hold> hold(Stream /*stream*/) override {
    is_behind = keeps_holds;
    return std::make_unique<LoggedHold>(log);
  }
  void synchronize(Stream stream) override {
    is_behind = false;
    FakeDevice::synchronize(stream);
  }

  Log& log;
  bool busy = false;
  bool is_behind = false;
  bool keeps_holds = true;
};

struct WithEvents {
  Log steps;
  EventDevice events{steps};
};

struct EventRig : WithEvents, Rig {  // NOLINT(misc-multiple-inheritance): the device outlives the session
  void launch(const Description& description, int64_t host_ns, int64_t device_ns,
              Repeater* repeater = nullptr) {
    Call call(thread);
    call.time_on({&events, session.device_id(events), nullptr}, Call::Timing::kAlways);
    if (repeater != nullptr) call.repeat_before(*repeater);
    call.start();
    steps.add("own");
    clock.advance(host_ns);
    events.work(device_ns);
    call.stop();
    call.record(description);
  }

  FakeRepeater repeater_that(const std::function<bool()>& runs) {
    FakeRepeater repeater(clock, {5});
    repeater.on_step = [this, runs](const std::string& step) {
      return step != "run" || (steps.add(step), runs());
    };
    return repeater;
  }
};

TEST_CASE_FIXTURE(EventRig, "under reruns each run is queued whole behind a hold") {
  repeat(0, 1);
  FakeRepeater repeater = repeater_that([&] { return events.work(7), true; });
  launch(op("add"), 5, 7, &repeater);
  CHECK(steps.text == "hold stamp run stamp release sync elapsed hold stamp own stamp release sync elapsed");
  CHECK(totals("add").launch_bound_ns.get() == 0);
}

TEST_CASE_FIXTURE(EventRig, "a run that throws lets go of the stream before it is waited for") {
  repeat(0, 1);
  FakeRepeater repeater = repeater_that([]() -> bool { throw std::runtime_error("no"); });
  CHECK_THROWS(launch(op("add"), 5, 7, &repeater));
  CHECK(steps.text == "hold stamp run release sync");
}

TEST_CASE_FIXTURE(EventRig, "an op that outlasts three holds gets no more") {
  repeat(0, 2);
  events.keeps_holds = false;
  FakeRepeater repeater = repeater_that([] { return true; });
  for (int call = 0; call < 5; ++call) launch(op("nonzero"), 5, 0, &repeater);
  size_t holds = 0;
  for (size_t at = 0; (at = steps.text.find("hold", at)) != std::string::npos; ++at) ++holds;
  CHECK(holds == 3);
}

TEST_CASE_FIXTURE(EventRig, "the host's time counts as launch only if the stream ran dry") {
  launch(op("dry"), 5, 9);
  launch(op("behind"), 5, 9);
  CHECK(totals("dry").launch_bound_ns.get() == 5);
  CHECK(totals("behind").launch_bound_ns.get() == 0);
  launch(op("waits"), 9'000'000, 9'000'000);
  CHECK(totals("waits").launch_bound_ns.get() == kLongestLaunchNs);
}

TEST_CASE_FIXTURE(EventRig, "a gap holds little of the time in which the host may have slept") {
  launch(op("before"), 5, 9);
  events.finish(nullptr);
  clock.advance(9'000'000), events.work(9'000'000 + 2'000'000);
  events.busy = true;
  launch(op("after"), 5, 9);
  const Totals gap = totals("(between ops)");
  CHECK(Numbers{gap.total_ns.get(), gap.launch_bound_ns.get()} ==
        Numbers{2'000'000 + kLongestLaunchNs, kLongestLaunchNs});
}

TEST_CASE_FIXTURE(EventRig, "no gap spans a pause") {
  events.busy = true;
  launch(op("before"), 5, 9);
  clock.advance(1), session.pause(), events.work(2'000'000), session.resume();
  launch(op("after"), 5, 9);
  CHECK(session.snapshot().records.size() == 2);
}

TEST_CASE_FIXTURE(DeviceRig, "a relay that ends on another thread leaves the one around it its row") {
  session.expect_devices();
  Call outer(thread);
  outer.await_children();
  outer.start();
  auto inner = std::make_unique<Call>(thread);
  inner->await_children();
  inner->start();
  launch(op("first"), 300);
  std::thread([&] { inner->abandon(), inner.reset(); }).join();
  for (int call = 0; call < 2; ++call) {
    session.snapshot();
    launch(op("later"), 700);
  }
  outer.stop();
  Description relay = op("outer");
  relay.is_relay = true;
  outer.record(relay);
  CHECK(totals("outer").total_ns.get() - totals("outer").self_ns.get() == 1700);
}

}  // namespace
}  // namespace opprof::testing
