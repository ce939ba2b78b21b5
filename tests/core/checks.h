// doctest, and what any test may need.
#pragma once

#define DOCTEST_CONFIG_SUPER_FAST_ASSERTS
#include <doctest/doctest.h>

#include <cstdint>
#include <ostream>
#include <random>
#include <string>
#include <vector>

namespace opprof::testing {

using Names = std::vector<std::string>;
using Numbers = std::vector<int64_t>;

// The same numbers on every run, and with every standard library.
class Dice {
 public:
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % static_cast<uint64_t>(most - least + 1));
  }

 private:
  std::mt19937_64 engine_{20240229};  // NOLINT(bugprone-random-generator-seed): fixed on purpose
};

}  // namespace opprof::testing
