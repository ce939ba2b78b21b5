// The loops that the probes time, once for each set of vector instructions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace opprof::probes {

// a = b; the sum of a; a = 1; a = b + s * c; a = a + 1; a = 0, which some processors do far faster.
enum class Pattern : uint8_t { kCopy, kRead, kWrite, kTriad, kUpdate, kZero };
constexpr size_t kPatternCount = 6;

constexpr size_t kLineDoubles = 8;
constexpr size_t kBlockLines = 8;
constexpr size_t kBlockDoubles = kBlockLines * kLineDoubles;

// Each starts on a line, and `count` is a whole number of blocks.
struct Arrays {
  double* a;
  const double* b;
  const double* c;
  size_t count;
};

// One way to run a pattern. No way is the fastest at every size, or on every processor.
struct Way {
  const char* name;
  bool is_for_large_arrays;
  double (*run)(Arrays arrays, int64_t passes);  // gives the sum, if the pattern takes one
};

// Runs independent chains of multiply-adds, and gives how many it did. It counts them by doing them, which
// is exact only up to 2^24 rounds in float32.
using Chains = double (*)(int64_t rounds);

struct Kernels {
  const char* instructions;
  std::array<std::vector<Way>, kPatternCount> ways;  // the likeliest to win on large arrays come first
  Chains float32;
  Chains float64;

  const std::vector<Way>& ways_of(Pattern pattern) const { return ways[static_cast<size_t>(pattern)]; }
};

// Those that this processor and this system can run, widest first.
std::vector<Kernels> supported_kernels();

// Each is built only for its own architecture, and adds its kernels if they can run here.
void add_avx512(std::vector<Kernels>& supported);
void add_fma(std::vector<Kernels>& supported);
void add_avx(std::vector<Kernels>& supported);
void add_sve(std::vector<Kernels>& supported);

}  // namespace opprof::probes
