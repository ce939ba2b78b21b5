#include <thread>

#include "core/profiler_time.h"
#include "core/scope_times.h"
#include "opprof.h"
#include "rig.h"

namespace opprof::testing {
namespace {

struct ScopeRig : Rig {
  using Timer = std::unique_ptr<ScopeTimes::Timer>;

  Timer open(const std::string& name, const Scope* parent = nullptr) {
    return std::make_unique<ScopeTimes::Timer>(times, thread, Scope::open(parent, name));
  }

  std::string section() { return session.snapshot().sections["scopes"]; }

  // The section, if it holds only the scope "step".
  static std::string only_step(int calls, int wall_ns, int thread = 1) {
    return R"([{"path":["step"],"thread":)" + std::to_string(thread) + R"(,"calls":)" +
           std::to_string(calls) + R"(,"wall_ns":)" + std::to_string(wall_ns) + "}]";
  }

  ScopeTimes times{session};
};

TEST_CASE("a scope with no op has its calls and its time, without pauses and extra work") {
  ScopeRig rig;
  for (int turn = 0; turn < 3; ++turn) {
    const auto step = rig.open("step");
    rig.clock.advance(100);
    rig.session.pause();
    rig.clock.advance(1'000);
    rig.open("step");
    rig.session.resume();
    const ProfilerTime report(rig.thread);
    rig.clock.advance(10'000);
  }
  CHECK(rig.section() == ScopeRig::only_step(3, 300));
}

TEST_CASE("an open scope counts from the start to the stop") {
  ScopeRig rig;
  auto step = rig.open("step");
  rig.clock.advance(1'000);
  rig.session.start();
  rig.run(rig.op("add"), 70);
  CHECK(rig.section() == ScopeRig::only_step(1, 70));
  rig.clock.advance(5);
  rig.session.stop();
  rig.clock.advance(1'000);
  step.reset();
  rig.open("later");
  CHECK(rig.section() == ScopeRig::only_step(1, 75));
  rig.session.start();
  CHECK(rig.section().empty());
}

TEST_CASE("the scopes of threads that have ended are added up") {
  ScopeRig rig;
  for (int turn = 0; turn < 100; ++turn) {
    std::thread([&] {
      const ThreadState thread(rig.session);
      const ScopeTimes::Timer step(rig.times, thread, Scope::open(nullptr, "step"));
      rig.clock.advance(3);
    }).join();
  }
  CHECK(rig.section() == ScopeRig::only_step(100, 300, kEndedThreadsId));
}

TEST_CASE("the C API's scopes and spans are counted") {
  const opprof_subscope wait = opprof_define_subscope(0, "wait");
  opprof_open_scope("step");
  CHECK(opprof_open_span(wait) == nullptr);
  opprof_start();
  opprof_span* const first = opprof_open_span(wait);
  opprof_span* const second = opprof_open_span(wait);
  std::thread(opprof_close_span, first).join();
  opprof_close_span(second);
  opprof_close_scope();
  opprof_stop();
  const std::string section = Session::instance().snapshot().sections["scopes"];
  CHECK(section.find(R"({"path":["step"],"thread":1,"calls":1,)") != std::string::npos);
  CHECK(section.find(R"({"path":["step","wait"],"thread":1,"calls":2,)") != std::string::npos);
}

}  // namespace
}  // namespace opprof::testing
