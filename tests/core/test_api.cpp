// The C API works on the process's own session and clock, so these assert counts and never times.
#include <functional>
#include <set>
#include <thread>

#include "checks.h"
#include "core/session.h"
#include "opprof.h"
#include "opprof_aten.h"

namespace opprof::testing {
namespace {

struct Recording {
  Recording() { opprof_start(); }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    opprof_stop();
    Session::instance().options() = {};
  }
};

opprof_work work_of(const char* name) {
  opprof_work work = opprof_work_of(opprof_define_op(name, nullptr));
  work.bytes_in = 64;
  return work;
}

void call(const opprof_work& work, unsigned how = 0, const std::function<void()>& body = [] {}) {
  opprof_call* const open = opprof_begin(how);
  body();
  opprof_end(open, &work);
}

std::vector<SavedRecord> records() { return Session::instance().snapshot().records; }

TEST_CASE("the C API gives no call while nothing is recorded") {
  CHECK(opprof_begin(0) == nullptr);
  const Recording recording;
  opprof_pause();
  CHECK(opprof_begin(0) == nullptr);
  opprof_resume();
  call(work_of("add"));
  CHECK(records().size() == 1);
}

TEST_CASE("a C call hides what it calls, unless it may relay") {
  const Recording recording;
  call(work_of("owner"), 0, [] { call(work_of("hidden")); });
  call(work_of("relay"), OPPROF_MAY_RELAY, [] { call(work_of("inner")); });
  call(work_of("alone"), OPPROF_MAY_RELAY);
  std::map<std::string, std::pair<bool, int64_t>> found;
  for (const SavedRecord& record : records()) {
    found[record.op.name] = {record.key.has(Key::kRelay), record.totals.bytes_in.get()};
  }
  CHECK(found ==
        decltype(found){
            {"owner", {false, 64}}, {"relay", {true, 0}}, {"inner", {false, 64}}, {"alone", {false, 64}}});
}

TEST_CASE("a C call has its source, scopes, labels and counters, in every session") {
  opprof_work work = work_of("add");
  work.source = opprof_define_source("engine.c", 12, "step");
  work.subscope = opprof_define_subscope(opprof_define_subscope(0, "layer 3"), "attention");
  work.labels = opprof_define_labels(0, "phase", "prompt");
  const opprof_count count{opprof_define_counter("tokens"), 5};
  work.counts = &count;
  work.count_size = 1;
  opprof_open_scope("model");
  for (int session = 0; session < 2; ++session) {
    const Recording recording;
    for (int again = 0; again < 3; ++again) call(work);
    const Snapshot snapshot = Session::instance().snapshot();
    const SavedRecord& record = snapshot.records.at(0);
    CHECK(record.totals.calls.get() == 3);
    CHECK(snapshot.frames.at(record.stack.frames.at(0)).line == 12);
    CHECK(record.scope == std::vector<std::string>{"model", "layer 3", "attention"});
    CHECK(record.labels.at("phase") == "prompt");
    CHECK(record.counters.at("tokens") == 15);
  }
  opprof_close_scope();
}

TEST_CASE("opprof_run makes the program's own call once, whatever the repeater does") {
  const Recording recording;
  CHECK(opprof_set_flag("warmup", "2") == nullptr);
  CHECK(opprof_set_flag("rerun", " 8 ") == nullptr);
  struct Runs {
    int own = 0;
    int extra = 0;
  } runs;
  opprof_repeater repeater{};
  repeater.data = &runs;
  repeater.run = [](void* data) { return ++static_cast<Runs*>(data)->extra; };
  const auto run = [&](const char* name, const opprof_repeater* with) {
    const opprof_work work = work_of(name);
    opprof_run(&work, [](void* data) { ++static_cast<Runs*>(data)->own; }, &runs, with);
    return records().back();
  };
  CHECK(run("repeated", &repeater).moments.runs.get() == 9);
  CHECK(run("bare", nullptr).key.once == NoRerunReason::kUnsafe);
  repeater.open = [](void* /*data*/) { return 0; };
  CHECK(run("no room", &repeater).key.once == NoRerunReason::kScratch);
  CHECK(runs.own == 3);
  CHECK(runs.extra == 10);
}

TEST_CASE("threads that assist add their work and wait, and no calls") {
  const Recording recording;
  const opprof_work work = work_of("matmul");
  const auto take_part = [&](unsigned how) {
    for (int again = 0; again < 100; ++again) {
      opprof_call* const open = opprof_begin(how);
      opprof_sync(open);
      opprof_end(open, &work);
    }
  };
  std::thread first(take_part, OPPROF_ASSISTS);
  std::thread second(take_part, OPPROF_ASSISTS);
  take_part(0);
  first.join();
  second.join();
  std::multiset<int64_t> calls;
  for (const SavedRecord& record : records()) {
    calls.insert(record.totals.calls.get());
    const int64_t marked_ns = record.counters.at("work_ns") + record.counters.at("wait_ns");
    if (record.totals.calls.get() > 0) CHECK(marked_ns == record.totals.total_ns.get());
  }
  CHECK(calls == std::multiset<int64_t>{0, 100});
}

TEST_CASE("an accelerator's time is handed in as it stands") {
  const Recording recording;
  const opprof_work work = work_of("kernel");
  opprof_add_time(&work, opprof_define_device("npu:0"), OPPROF_UNKNOWN, 1234);
  CHECK(records().at(0).device == "npu:0");
  CHECK(records().at(0).totals.total_ns.get() == 1234);
}

TEST_CASE("made-up numbers and a call that ends on another thread are left out") {
  const Recording recording;
  opprof_work work = work_of("add");
  opprof_add_time(&work, 200, OPPROF_UNKNOWN, 1);
  opprof_call* open = nullptr;
  std::thread([&] { open = opprof_begin(OPPROF_MAY_RELAY); }).join();
  opprof_end(open, &work);
  call(opprof_work_of(0));
  call(opprof_work_of(1'000'000));
  work.dtypes[0] = 60'000;
  call(work);
  CHECK(records().empty());

  for (const unsigned how : {0U, unsigned{OPPROF_ASIDE}}) {
    open = opprof_begin(how);
    std::thread([&] { opprof_end(open, &work); }).join();
    call(work_of("later"));
  }
  CHECK(records().at(0).totals.calls.get() == 2);
}

TEST_CASE("calls from one place keep their own records, on the quick path too") {
  const Recording recording;
  opprof_work work = work_of("add");
  for (int again = 0; again < 3; ++again) {
    for (const int64_t bytes : {64, 100, 4096, OPPROF_UNKNOWN}) {
      work.bytes_in = bytes;
      call(work);
    }
  }
  std::vector<std::pair<int64_t, int64_t>> found;
  for (const SavedRecord& record : records())
    found.emplace_back(record.totals.calls.get(), record.totals.bytes_in.get());
  CHECK(found == decltype(found){{6, 492}, {3, 12288}, {3, 0}});
}

TEST_CASE("a name that is not UTF-8 is escaped, and a bad flag is named") {
  const Recording recording;
  call(work_of("\xC2\xB5 \xFF\xE2\x82"));
  CHECK(records().at(0).op.name == "\xC2\xB5 \\xff\\xe2\\x82");
  CHECK(std::string(opprof_set_flag("rerun", "-1")) ==
        R"(rerun is "-1"; give a whole number from 0 up, or "auto".)");
  CHECK(std::string(opprof_set_flag("warmup", "1_000_001")) ==
        R"(warmup is "1_000_001"; the most is 1,000,000.)");
  CHECK(std::string(opprof_set_flag("reruns", "1")) == R"(there is no flag called "reruns".)");
}

TEST_CASE("null results of an ATen call are inferred, whatever their count") {
  const int64_t length = 10;
  const int64_t stride = 4;
  const opprof_aten_tensor floats{4096, &length, &stride, length, 1, 4, OPPROF_ATEN_FLOATS, true, true};
  const opprof_aten_value argument{OPPROF_ATEN_TENSOR, 1, &floats, nullptr, 0};
  const opprof_aten_call call{&argument, 1, nullptr, 1};
  opprof_aten_cost cost{};
  opprof_aten_estimate(opprof_aten_find_model("aten::neg"), &call, &cost);
  CHECK(cost.bytes_out == 40);
  opprof_aten_estimate(nullptr, &call, &cost);
  CHECK(cost.bytes_out == -1);
}

}  // namespace
}  // namespace opprof::testing
