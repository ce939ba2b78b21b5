// What a record holds, and what tells two apart.
#include <map>

#include "rig.h"

namespace opprof::testing {
namespace {

using Buckets = Histogram::Buckets;

int64_t edge_below(int64_t ns) {
  Histogram histogram;
  histogram.add(ns);
  return histogram.used_buckets().at(0).first;
}

TEST_CASE_FIXTURE(Rig, "a record sums its calls") {
  Description add = op("add", {160, 80, 10});
  clock.advance(7);
  run(add, 300);
  run(add, 100);
  add.gil_was_taken = true;
  run(add, 200);
  add.gil_was_taken = false;
  add.failed = true;
  run(add, 100);

  const SavedRecord record = saved("add");
  CHECK(record.totals.calls.get() == 4);
  CHECK(record.totals.total_ns.get() == 700);
  CHECK(record.totals.self_ns.get() == 700);
  CHECK(record.totals.program_ns.get() == 700);
  CHECK(record.totals.first_ns.get() == 300);
  CHECK(record.totals.first_at_ns.get() == 7);
  CHECK(record.totals.bytes_in.get() == 640);
  CHECK(record.totals.bytes_out.get() == 320);
  CHECK(record.totals.flops.get() == 40);
  CHECK(record.totals.warm_calls.get() == 0);
  CHECK(record.totals.failed_calls.get() == 1);
  CHECK(record.totals.gil_calls.get() == 1);
  CHECK(record.totals.gil_ns.get() == 200);
  CHECK(record.moments.runs.get() == 4);
  CHECK(record.moments.min_ns.get() == 100);
  CHECK(record.moments.max_ns.get() == 300);
  CHECK(record.moments.sum_ns.get() == 700);
  CHECK(record.moments.sum_squares.get() == 150'000);
  CHECK(record.buckets == Buckets{{96, 2}, {192, 1}, {288, 1}});
}

TEST_CASE("each power of two has eight equal buckets") {
  for (int64_t ns = 0; ns < 8; ++ns) CHECK(edge_below(ns) == ns);
  for (int64_t width = 1; width < int64_t{1} << 39U; width *= 2) {
    for (int64_t edge = 8 * width; edge < 16 * width; edge += width) {
      CHECK(edge_below(edge) == edge);
      CHECK(edge_below(edge + width - 1) == edge);
    }
  }
  CHECK(edge_below(INT64_MAX) == int64_t{15} << 38U);
}

TEST_CASE("a full bucket does not wrap round") {
  Histogram histogram;
  histogram.add(5);
  for (int doubling = 0; doubling < 33; ++doubling) histogram.merge(Histogram(histogram));
  histogram.add(5);
  CHECK(histogram.used_buckets() == Buckets{{5, UINT32_MAX}});
}

TEST_CASE("merged spreads equal one that saw every run") {
  Dice dice;
  Spread whole;
  std::array<Spread, 4> parts;  // the last stays empty
  for (int run = 0; run < 1000; ++run) {
    const int64_t ns = dice.between(3, int64_t{4} << dice.between(0, 18));
    whole.add(ns);
    parts.at(dice.between(0, 2)).add(ns);
  }
  Spread merged;
  for (const Spread& part : parts) merged.merge(part);
  CHECK(merged.moments.runs.get() == 1000);
  CHECK(merged.moments.min_ns.get() == whole.moments.min_ns.get());
  CHECK(merged.moments.max_ns.get() == whole.moments.max_ns.get());
  CHECK(merged.moments.sum_ns.get() == whole.moments.sum_ns.get());
  CHECK(merged.moments.sum_squares.get() == whole.moments.sum_squares.get());
  CHECK(merged.histogram.used_buckets() == whole.histogram.used_buckets());
}

TEST_CASE("merged totals add up, and keep the earliest first call") {
  const Totals early{1, 2, 3, 4, 5, 6, 7, /*first_ns=*/900, /*first_at_ns=*/10, 8, 9, 10, 11, 12, 13, 14, 15};
  const Totals late{1, 2, 3, 4, 5, 6, 7, /*first_ns=*/50, /*first_at_ns=*/20, 8, 9, 10, 11, 12, 13, 14, 15};
  for (const auto& order : {std::array{early, late, Totals{}}, std::array{late, Totals{}, early}}) {
    Totals sum;
    for (const Totals& part : order) sum.merge(part);
    CHECK(sum.first_ns.get() == 900);
    CHECK(sum.first_at_ns.get() == 10);
    CHECK(sum.flops.get() == 14);
    CHECK(Numbers{sum.calls.get(), sum.total_ns.get(), sum.self_ns.get(), sum.program_ns.get(),
                  sum.bytes_in.get(), sum.bytes_out.get(), sum.warm_calls.get(), sum.failed_calls.get(),
                  sum.gil_calls.get(), sum.gil_ns.get(), sum.host_ns.get(), sum.compile_ns.get(),
                  sum.launch_bound_calls.get(),
                  sum.launch_bound_ns.get()} == Numbers{2, 4, 6, 8, 10, 12, 16, 18, 20, 22, 24, 28, 30, 26});
  }
}

TEST_CASE_FIXTURE(Rig, "each part of the key makes a record of its own") {
  std::vector<Description> calls(13, op("add", {64, 0, 0}));
  calls[1].op = session.intern_op({"subtract", ""});
  calls[2].dtypes.add(session.intern_dtype("float32"));
  calls[3].layout = Layout::kContiguous;
  calls[4].layout = Layout::kStrided;
  calls[5].stack = session.extend_stack(0, {"a.py", "f", 1});
  calls[6].scope = session.extend_scope(0, "step");
  calls[7].once = NoRerunReason::kRandom;
  calls[8].is_relay = true;
  calls[9].cost.bytes_in = 128;
  calls[10].cost.bytes_out = Cost::kUnknown;
  calls[11].cost.flops = Cost::kUnknown;
  calls[12].cost = {Cost::kUnknown, 64, 0};
  for (const Description& call : calls) run(call, 1);
  for (const Description& call : calls) run(call, 1);

  const Snapshot snapshot = session.snapshot();
  CHECK(snapshot.records.size() == calls.size());
  for (const SavedRecord& record : snapshot.records) CHECK(record.totals.calls.get() == 2);
}

TEST_CASE_FIXTURE(Rig, "sizes within a power of two share a record") {
  run(op("add", {32, 32}), 1);
  run(op("add", {100, 27}), 1);
  CHECK(totals("add").bytes_in.get() == 132);
  CHECK(totals("add").bytes_out.get() == 59);
}

TEST_CASE_FIXTURE(Rig, "a record names the first four distinct dtypes") {
  Description where = op("where");
  for (const char* name : {"bool", "bool", "int8", "bool", "float32", "int8", "float64", "complex64"}) {
    where.dtypes.add(session.intern_dtype(name));
  }
  run(where, 1);
  CHECK(saved("where").dtypes == Names{"bool", "int8", "float32", "float64"});
}

TEST_CASE_FIXTURE(Rig, "shapes are kept apart only when asked for") {
  const Numbers dims{2, 3, 2};
  const auto run_shapes = [&] {
    for (const Shape shape :
         {Shape{dims.data(), 2}, Shape{dims.data() + 1, 2}, Shape{dims.data(), 3},
          Shape{dims.data(), 3, Shape::kMnk}, Shape{nullptr, 0}, Shape{}, Shape{dims.data(), 2}}) {
      Description add = op("add");
      add.shape = shape;
      run(add, 1);
    }
  };
  run_shapes();
  CHECK_FALSE(saved("add").shape.has_value());

  session.start();
  session.options().record_shape.set(true);
  run_shapes();
  const auto records = session.snapshot().records;
  REQUIRE(records.size() == 6);
  CHECK(records[0].shape == Numbers{2, 3});
  CHECK(records[0].totals.calls.get() == 2);
  CHECK(records[1].shape == Numbers{3, 2});
  CHECK(records[2].shape_kind == nullptr);
  CHECK(std::string(records[3].shape_kind) == "mnk");
  CHECK(records[4].shape == Numbers{});
  CHECK_FALSE(records[5].shape.has_value());
}

struct CollidingKey {
  int64_t number;

  // Runs of slots wrap round the table's end.
  uint64_t hash() const { return UINT64_MAX - static_cast<uint64_t>(number % 5); }
  bool operator==(const CollidingKey& other) const { return number == other.number; }
};

TEST_CASE("the flat map agrees with std::map") {
  Dice dice;
  FlatMap<CollidingKey, int> map;
  std::map<int64_t, int> expected;
  for (int step = 0; step < 5000; ++step) {
    const int64_t number = dice.between(0, 80);
    const int* found = map.find({number});
    REQUIRE((found != nullptr) == (expected.count(number) == 1));
    if (found != nullptr) REQUIRE(*found == expected[number]);
    if (dice.between(0, 2) == 0) {
      map.erase({number});
      expected.erase(number);
    } else if (found == nullptr) {
      expected[number] = map.insert({number}, step);
    }
  }
  std::map<int64_t, int> visited;
  map.for_each([&](const CollidingKey& key, int value) { visited[key.number] = value; });
  CHECK(visited == expected);
  CHECK(map.size() == expected.size());
}

}  // namespace
}  // namespace opprof::testing
