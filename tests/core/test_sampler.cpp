// The sampler, on a fake clock and a scripted thread.
#include <sstream>

#include "core/profiler_time.h"
#include "platform/system.h"
#include "rig.h"
#include "sampler/sampler.h"

namespace opprof::testing {
namespace {

using sampler::Kind;

constexpr int64_t kPeriodNs = 5'000'000;

// The calling thread, as the sampler would see it.
struct ScriptedThread : sampler::Interpreter, sampler::Scheduler {
  std::vector<int64_t> list_threads() override { return is_alive ? Numbers{os_id} : Numbers{}; }
  std::optional<sampler::Place> place_of(int64_t /*os_id*/, int /*stack_depth*/) override {
    return is_readable ? std::optional(place) : std::nullopt;
  }
  uint64_t instruction_of(int64_t /*os_id*/) override { return place.instruction; }
  std::optional<int64_t> cpu_ns_of(int64_t /*os_id*/) override {
    return is_alive ? std::optional(cpu_ns) : std::nullopt;
  }
  int64_t queued_ns_of(int64_t /*os_id*/) override { return queued_ns; }
  std::optional<bool> is_waiting(int64_t /*os_id*/) override { return is_asleep; }
  void nap() override {
    cpu_ns += cpu_in_a_nap_ns;
    if (cpu_in_a_nap_ns > instruction_lasts_ns) place.instruction += 2;
  }

  int64_t os_id = system::thread_id();
  sampler::Place place;
  int64_t cpu_ns = 0;
  int64_t queued_ns = 0;
  int64_t instruction_lasts_ns = 10;
  int64_t cpu_in_a_nap_ns = 20'000;
  bool is_alive = true;
  bool is_readable = true;
  bool is_asleep = false;
};

struct SamplerRig : Rig {
  SamplerRig() {
    session.options().sample_rate.set(200);
    go_to(1);
    sampler.begin();
  }

  void go_to(int line) {
    script.place.stack = session.extend_stack(0, {"main.py", "main", line});
    script.place.instruction = 1000 * static_cast<uint64_t>(line);
  }

  // Lets time pass, with a tick at the end of each period.
  void pass(int64_t ns) {
    while (ns > 0) {
      const int64_t step_ns = std::min(ns, until_tick_ns);
      clock.advance(step_ns);
      script.cpu_ns += script.is_asleep ? 0 : step_ns;
      ns -= step_ns;
      until_tick_ns -= step_ns;
      if (until_tick_ns > 0) continue;
      sampler.tick();
      until_tick_ns = dice.between(kPeriodNs - jitter_ns, kPeriodNs + jitter_ns);
    }
  }

  void run_op(int64_t ns) {
    run_around(op("matmul"), [&] { pass(ns); });
  }

  // Nanoseconds by kind and line, as in "python:1", from the section as it is saved.
  std::map<std::string, int64_t> sampled() {
    const Snapshot snapshot = session.snapshot();
    std::istringstream json(snapshot.sections.at("samples"));
    std::map<std::string, int64_t> found;
    for (std::string object; std::getline(json, object, '{');) {
      const auto between = [&](const std::string& before, char after) {
        const size_t at = object.find(before) + before.size();
        return object.substr(at, object.find(after, at) - at);
      };
      if (object.find("kind") == std::string::npos) continue;
      const std::string frame = between(R"("stack":[)", ']');
      const int line = frame.empty() ? 0 : snapshot.frames.at(std::stoul(frame)).line;
      const int64_t ns = std::stoll(between(R"("ns":)", ','));
      if (ns != 0)
        found[between(R"("kind":")", '"') + ":" + std::to_string(line) + between(R"("scope":[)", ']')] += ns;
    }
    return found;
  }

  ScriptedThread script;
  ScopeTimes scopes{session};
  sampler::Sampler sampler{session, scopes, script, script};
  Dice dice;
  int64_t jitter_ns = 0;
  int64_t until_tick_ns = kPeriodNs;
};

using Sampled = std::map<std::string, int64_t>;

TEST_CASE("the time between two samples goes half to each") {
  SamplerRig rig;
  rig.pass(10 * kPeriodNs);
  rig.go_to(2);
  rig.pass((4 * kPeriodNs) + 7);
  CHECK(rig.sampled() == Sampled{{"python:1", 52'500'000}, {"python:2", 17'500'007}});
}

TEST_CASE("each kind of time outside ops is told apart") {
  SamplerRig rig;
  std::string kind;
  SUBCASE("an instruction that lasts") { kind = "native", rig.script.instruction_lasts_ns = kPeriodNs; }
  SUBCASE("asleep") { kind = "wait", rig.script.is_asleep = true; }
  SUBCASE("collecting") { kind = "gc", rig.script.place.kind = Kind::kGc; }
  SUBCASE("an import that waits for the disk") {
    kind = "import", rig.script.place.kind = Kind::kImport, rig.script.is_asleep = true;
  }
  rig.pass(8 * kPeriodNs);
  CHECK(rig.sampled() == Sampled{{kind + ":1", 8 * kPeriodNs}});
}

TEST_CASE("compiled code stays native while a busy machine hides whether it moves") {
  SamplerRig rig;
  rig.script.instruction_lasts_ns = 1'000'000;
  rig.pass(kPeriodNs);
  for (const int64_t cpu_in_a_nap_ns : {0, 2'000'000}) {
    rig.go_to(1);
    rig.script.cpu_in_a_nap_ns = cpu_in_a_nap_ns;
    rig.pass(kPeriodNs);
  }
  CHECK(rig.sampled() == Sampled{{"native:1", 3 * kPeriodNs}});
}

TEST_CASE("a line's time outside ops is right to within a sample or two, however many ops interrupt it") {
  SamplerRig rig;
  rig.jitter_ns = kPeriodNs / 2;
  for (int line = 1; line <= 6; ++line) {
    rig.go_to(line);
    for (int turn = 0; turn < 500; ++turn) {
      rig.run_op(int64_t{line} * 50'000);
      rig.pass(200'000);
    }
  }
  int64_t total_ns = 0;
  const Sampled sampled = rig.sampled();
  CHECK(sampled.size() == 6);
  for (const auto& [place, ns] : sampled) {
    CHECK(std::abs(ns - 100'000'000) < 2 * kPeriodNs);
    total_ns += ns;
  }
  CHECK(total_ns == 600'000'000);
}

TEST_CASE("time between long ops goes to the line that spent it, not to the ops' line") {
  SamplerRig rig;
  rig.jitter_ns = kPeriodNs / 2;
  for (int turn = 0; turn < 200; ++turn) {
    rig.go_to(1);
    rig.run_op(9'000'000);
    rig.go_to(2);
    rig.pass(1'000'000);
  }
  CHECK(rig.sampled() == Sampled{{"python:2", 200'000'000}});
}

TEST_CASE("time in the run queue is descheduled, though the system reports it late") {
  SamplerRig rig;
  Sampled expected{{"descheduled:1", 3 * kPeriodNs}, {"python:1", 7 * kPeriodNs}};
  SUBCASE("in Python") {}
  SUBCASE("but not in an import") {
    rig.script.place.kind = Kind::kImport;
    expected = {{"import:1", 10 * kPeriodNs}};
  }
  rig.pass(4 * kPeriodNs);
  rig.script.queued_ns += 3 * kPeriodNs;
  rig.pass(6 * kPeriodNs);
  CHECK(rig.sampled() == expected);
}

TEST_CASE("a stack that cannot be read loses no time") {
  SamplerRig rig;
  rig.pass(kPeriodNs);
  rig.script.is_readable = false;
  rig.pass(3 * kPeriodNs);
  CHECK(rig.sampled() == Sampled{{"python:1", 4 * kPeriodNs}});
}

TEST_CASE("pauses and extra work are not sampled") {
  SamplerRig rig;
  rig.pass(2 * kPeriodNs);
  rig.go_to(2);
  rig.session.pause();
  rig.pass(5 * kPeriodNs);
  rig.session.resume();
  {
    const ProfilerTime report(rig.thread);
    rig.pass(5 * kPeriodNs);
  }
  rig.go_to(1);
  rig.pass(2 * kPeriodNs);
  CHECK(rig.sampled() == Sampled{{"python:1", 4 * kPeriodNs}});
}

TEST_CASE("a hook's bookkeeping is the profiler's, even inside a relay") {
  SamplerRig rig;
  rig.run_around(rig.relay("apply"), [&] {
    Call call(rig.thread);
    rig.pass(20 * kPeriodNs);
    rig.take(call, 0);
    call.record(rig.op("add"));
  });
  rig.pass(kPeriodNs);
  CHECK(rig.sampled() == Sampled{{"profiler:1", 20 * kPeriodNs}, {"python:1", kPeriodNs}});
}

TEST_CASE("an op that is still open shows as such, and counts once when it ends") {
  SamplerRig rig;
  rig.pass(kPeriodNs);
  rig.go_to(2);
  rig.run_around(rig.op("solve"), [&] {
    rig.pass(3 * kPeriodNs);
    CHECK(rig.sampled() == Sampled{{"ops:2", 3 * kPeriodNs}, {"python:1", kPeriodNs}});
  });
  CHECK(rig.sampled() == Sampled{{"python:1", kPeriodNs}});
}

TEST_CASE("a call that turns out to be an op gives its sampled time back") {
  SamplerRig rig;
  rig.pass(kPeriodNs);
  rig.run_around(rig.op("load"), [&] {
    const ThreadState::UndecidedCall undecided(rig.thread);
    rig.pass(10 * kPeriodNs);
  });
  rig.pass(kPeriodNs);
  CHECK(rig.sampled() == Sampled{{"python:1", 2 * kPeriodNs}});
}

TEST_CASE("a new start clears the samples, and time with the sampler off is not made up") {
  SamplerRig rig;
  rig.pass(3 * kPeriodNs);
  rig.session.start();
  rig.go_to(2);
  rig.pass(2 * kPeriodNs);
  rig.sampler.end();
  rig.pass(9 * kPeriodNs);
  rig.sampler.begin();
  rig.pass(kPeriodNs);
  CHECK(rig.sampled() == Sampled{{"python:2", 3 * kPeriodNs}});
}

TEST_CASE("a thread's samples outlive it") {
  SamplerRig rig;
  rig.pass(3 * kPeriodNs);
  rig.script.is_alive = false;
  rig.pass(3 * kPeriodNs);
  CHECK(rig.sampled() == Sampled{{"python:1", 3 * kPeriodNs}});
  CHECK(rig.session.snapshot().sections.at("samples").find(R"({"thread":0,"kind")") != std::string::npos);
}

TEST_CASE("a sample is in the scope of the task that runs") {
  SamplerRig rig;
  const int first_task = 0;
  const int second_task = 0;
  const ScopeTimes::Timer first(rig.scopes, rig.thread, Scope::open(nullptr, "first"), &first_task);
  const ScopeTimes::Timer second(rig.scopes, rig.thread, Scope::open(nullptr, "second"), &second_task);
  rig.script.place.tasks = {&first_task, nullptr};
  rig.pass(2 * kPeriodNs);
  CHECK(rig.sampled() == Sampled{{R"(python:1"first")", 2 * kPeriodNs}});
}

TEST_CASE("the timeline joins equal samples, and is bounded") {
  SamplerRig rig;
  rig.session.options().record_timeline.set(true);
  rig.pass(2 * kPeriodNs);
  rig.run_op(kPeriodNs + 1);
  rig.pass(kPeriodNs - 1);
  const std::string json = rig.session.snapshot().sections.at("samples");
  CHECK(json.find(R"("start_ns":[0,15000000],"duration_ns":[10000000,5000000])") != std::string::npos);

  for (size_t turn = 0; turn < sampler::Sampler::kMostSpans; ++turn) {
    rig.script.is_asleep = turn % 2 == 0;
    rig.pass(kPeriodNs);
  }
  CHECK(rig.session.snapshot().sections.at("samples").find(R"("dropped_spans":2,)") != std::string::npos);
}

}  // namespace
}  // namespace opprof::testing
