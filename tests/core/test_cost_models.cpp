// Bytes against a list of every address, and operations against closed formulas.
#include <bitset>

#include "checks.h"
#include "costs/flops.h"

namespace opprof::testing {
namespace {

constexpr int64_t kBase = 1 << 20;
using Bytes = std::bitset<2048>;

struct View {
  Numbers dims;
  Numbers strides;
  int64_t offset = 0;
  int64_t item_bytes = 2;

  Operand operand(bool with_hint = false) const {
    Operand made{static_cast<uintptr_t>(kBase + offset), dims.data(), strides.data(), item_bytes,
                 static_cast<int>(dims.size()),          false};
    made.is_dense = with_hint && is_contiguous(made, Order::kRowMajor);
    return made;
  }

  Bytes touched() const {
    Bytes bytes;
    for (int64_t element = 0; element < operand().elements(); ++element) {
      int64_t at = offset;
      int64_t rest = element;
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        at += rest % dims[axis] * strides[axis];
        rest /= dims[axis];
      }
      for (int64_t byte = 0; byte < item_bytes; ++byte) bytes.set(at + byte);
    }
    return bytes;
  }
};

int64_t count(const Bytes& bytes) { return static_cast<int64_t>(bytes.count()); }

// A slice of a 7 × 8 × 9 array, with axes reversed, swapped and broadcast at random.
View slice(Dice& dice, const Numbers& steps) {
  const Numbers dims{7, 8, 9};
  const Numbers strides{144, 18, 2};
  View view;
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t first = dice.between(0, 2);
    const int64_t length = dice.between(1, ((dims[axis] - 1 - first) / steps[axis]) + 1);
    const int64_t stride = strides[axis] * steps[axis];
    const bool is_reversed = dice.between(0, 3) == 0;
    view.offset += (first * strides[axis]) + (is_reversed ? (length - 1) * stride : 0);
    const int64_t place = dice.between(0, static_cast<int64_t>(axis));
    view.dims.insert(view.dims.begin() + place, length);
    view.strides.insert(view.strides.begin() + place, is_reversed ? -stride : stride);
  }
  if (dice.between(0, 3) == 0) {
    view.dims.push_back(2);
    view.strides.push_back(0);
  }
  return view;
}

Numbers any_steps(Dice& dice) { return {dice.between(1, 3), dice.between(1, 3), dice.between(1, 3)}; }

// Any strides at all, overlapping and unaligned ones too.
View any_view(Dice& dice) {
  View view{{}, {}, dice.between(1000, 1030), dice.between(1, 4)};
  for (int64_t axis = dice.between(0, 3); axis > 0; --axis) {
    view.dims.push_back(dice.between(0, 5));
    view.strides.push_back(dice.between(-12, 12));
  }
  return view;
}

TEST_CASE("a slice's extent and distinct bytes are exact") {
  Dice dice;
  for (int round = 0; round < 500; ++round) {
    const View view = slice(dice, any_steps(dice));
    const Bytes bytes = view.touched();
    REQUIRE(distinct_bytes(view.operand()) == count(bytes));
    const Extent extent = extent_of(view.operand());
    const Bytes from_begin = bytes >> (extent.begin - kBase);
    REQUIRE(count(from_begin) == count(bytes));
    REQUIRE(from_begin[0]);
    REQUIRE((bytes >> (extent.end - kBase - 1)) == Bytes(1));
  }
}

TEST_CASE("an element in several sliding windows counts once") {
  for (int64_t window = 1; window <= 5; ++window) {
    for (int64_t step = 1; step <= 6; ++step) {
      for (const View& view :
           {View{{4, window}, {2 * step, 2}}, View{{3, 4, window, window}, {50 * step, 2 * step, 50, 2}}}) {
        CHECK(distinct_bytes(view.operand()) == count(view.touched()));
      }
    }
  }
}

TEST_CASE("slices with the same steps share exactly their common bytes") {
  Dice dice;
  for (int round = 0; round < 2000; ++round) {
    const Numbers steps = round % 2 == 0 ? Numbers{1, 1, 1} : any_steps(dice);
    const View left = slice(dice, steps);
    const View right = slice(dice, steps);
    const Bytes in_left = left.touched();
    const Bytes in_right = right.touched();
    REQUIRE(shared_bytes(left.operand(), right.operand()) == count(in_left & in_right));
    Footprint footprint;
    footprint.add(left.operand(true));
    footprint.add(right.operand(true));
    REQUIRE(footprint.bytes() == count(in_left | in_right));
  }
}

TEST_CASE("dense operands share exactly their common bytes, whatever their dtypes") {
  const View bytes{{40}, {1}, 3, 1};
  const View doubles{{2, 4}, {32, 8}, 16, 8};
  CHECK(shared_bytes(bytes.operand(), doubles.operand()) == 27);
  for (const bool with_hint : {false, true}) {
    Footprint footprint;
    for (const View* view : {&bytes, &doubles, &bytes}) footprint.add(view->operand(with_hint));
    CHECK(footprint.bytes() == 77);
    CHECK(footprint.meets({kBase + 79, kBase + 90}));
    CHECK_FALSE(footprint.meets({kBase + 80, kBase + 90}));
  }
}

TEST_CASE("a footprint lies between the true bytes and the operands' sum") {
  Dice dice;
  for (int round = 0; round < 4000; ++round) {
    const bool are_slices = round % 20 == 0;
    std::vector<View> views(dice.between(1, are_slices ? 12 : 3));
    Footprint footprint;
    Bytes all;
    int64_t sum = 0;
    for (View& view : views) {
      view = are_slices ? slice(dice, any_steps(dice)) : any_view(dice);
      footprint.add(view.operand(true));
      all |= view.touched();
      sum += view.operand().elements() * view.item_bytes;
    }
    CAPTURE(round);
    REQUIRE(footprint.bytes() >= count(all));
    REQUIRE(footprint.bytes() <= sum);
  }
}

TEST_CASE("contiguity ignores axes of one element, and empty arrays") {
  const auto orders = [](const View& view) {
    return std::string(is_contiguous(view.operand(), Order::kRowMajor) ? "C" : "") +
           (is_contiguous(view.operand(), Order::kColumnMajor) ? "F" : "");
  };
  CHECK(orders({{3, 4}, {8, 2}}) == "C");
  CHECK(orders({{3, 4}, {2, 6}}) == "F");
  CHECK(orders({{1, 4}, {999, 2}}) == "CF");
  CHECK(orders({{0, 4}, {999, 7}}) == "CF");
  CHECK(orders({{}, {}}) == "CF");
  CHECK(orders({{4}, {-2}}) == "");
  CHECK(orders({{3, 4}, {0, 2}}) == "");
}

TEST_CASE("operation counts match the textbook's") {
  CHECK(flops::matmul(1000, 1000, 1000) == 2e9);
  CHECK(flops::fft(1024, false) == 51'200);
  CHECK(flops::fft(1024, true) == 25'600);
  CHECK(flops::fft(0, false) == 0);
  CHECK(flops::fft(1, true) == 0);
  CHECK(flops::lu(30) == 18'000);
  CHECK(flops::solve(30, 2) == 18'000 + 3'600);
  CHECK(flops::inverse(30) == 54'000);
  CHECK(flops::cholesky(30) == 9'000);
  CHECK(flops::householder(90, 30, 30) == 2 * 30 * 30 * (90 - (30 / 3)));
}

std::optional<flops::Einsum> einsum(const char* subscripts, const std::vector<Numbers>& shapes,
                                    int64_t output) {
  std::vector<Operand> operands;
  operands.reserve(shapes.size());
  for (const Numbers& dims : shapes) {
    operands.push_back({0, dims.data(), nullptr, 8, static_cast<int>(dims.size()), true});
  }
  return flops::einsum(subscripts, operands.data(), operands.size(), output);
}

TEST_CASE("an einsum counts the operations of one loop nest") {
  CHECK(einsum("ij,jk->ik", {{2, 3}, {3, 5}}, 10).value().flops == 60);
  CHECK(einsum("ij, jK", {{2, 3}, {3, 5}}, 10).value().flops == 60);
  CHECK(einsum("i,j->ij", {{2}, {3}}, 6).value().flops == 6);
  CHECK(einsum("ij->ji", {{2, 3}}, 6).value().flops == 0);
  CHECK(einsum("ij->", {{2, 3}}, 1).value().flops == 6);
  CHECK(einsum("i,ij,j", {{2}, {2, 3}, {3}}, 1).value().flops == 18);
  CHECK(einsum("...ij,...jk", {{7, 1, 2, 3}, {4, 3, 5}}, 280).value().flops == 28 * 60);
  CHECK(einsum("ij,jk", {{2, 0}, {0, 5}}, 10).value().flops == 0);
  CHECK(einsum("ii", {{3, 3}}, 1).value().reads_a_diagonal);
  CHECK_FALSE(einsum("i,i", {{3}, {3}}, 1).value().reads_a_diagonal);
}

TEST_CASE("subscripts that do not fit their operands give no count") {
  CHECK_FALSE(einsum("ij", {{2}}, 1).has_value());
  CHECK_FALSE(einsum("i", {{2, 3}}, 1).has_value());
  CHECK_FALSE(einsum("i,j", {{2}}, 1).has_value());
  CHECK_FALSE(einsum("i", {{2}, {2}}, 1).has_value());
  CHECK_FALSE(einsum("i", {}, 1).has_value());
  CHECK_FALSE(einsum("...", {Numbers(kMaxRank + 1, 1)}, 1).has_value());
}

}  // namespace
}  // namespace opprof::testing
