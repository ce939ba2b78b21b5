// The kernels' loops. A source file includes this once, after it has defined OPPROF_TARGET, the attribute
// that enables its instructions, and then calls `kernels_for` with a type that has:
//   Doubles, Floats        the vectors
//   vector_bytes()         their size, 64 at most
//   kChains                how many multiply-adds to keep in flight: most of the registers
//   splat, load, store, stream, multiply_add
// Vectors are kept in parameter packs, since SVE's cannot be put in an array.
#pragma once

#include <cstring>
#include <numeric>
#include <utility>

#include "probes/kernels.h"

namespace opprof::probes::loops {

// Most of that type, for vectors of a fixed size. `Isa` derives from it, so each target has its own copy.
template <class Isa, size_t kBytes>
struct FixedVectors {  // NOLINT(bugprone-crtp-constructor-accessibility): it is never constructed
  // NOLINTBEGIN(modernize-use-using): GCC drops a dependent size from an alias
  typedef double Doubles __attribute__((vector_size(kBytes), may_alias));
  typedef float Floats __attribute__((vector_size(kBytes), may_alias));
  // NOLINTEND(modernize-use-using)
  static constexpr size_t kChains = 14;
  static constexpr size_t vector_bytes() { return kBytes; }
  OPPROF_TARGET static Doubles splat(double value) { return Doubles{} + value; }
  OPPROF_TARGET static Floats splat(float value) { return Floats{} + value; }
  OPPROF_TARGET static Doubles load(const double* from) { return *reinterpret_cast<const Doubles*>(from); }
  OPPROF_TARGET static void store(double* to, Doubles value) { *reinterpret_cast<Doubles*>(to) = value; }
  OPPROF_TARGET static void store(float* to, Floats value) { *reinterpret_cast<Floats*>(to) = value; }
  OPPROF_TARGET static Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return (a * b) + c; }
  OPPROF_TARGET static Floats multiply_add(Floats a, Floats b, Floats c) { return (a * b) + c; }
};

// Keeps the compiler from merging passes, or turning a loop into a library call.
inline void keep_accesses() { asm volatile("" ::: "memory"); }

template <class Number>
Number unknown_to_the_compiler(Number value) {
  const volatile Number hidden = value;
  return hidden;
}

// Walking several parts of an array side by side keeps more of the memory's prefetchers at work.
template <size_t kParts>
constexpr size_t line_offset(size_t line, size_t count) {
  constexpr size_t kPartLines = kBlockLines / kParts;
  return (line / kPartLines * (count / kParts)) + (line % kPartLines * kLineDoubles);
}

template <class Isa, class Number, class Vector>
OPPROF_TARGET double total_of(Vector vector) {
  alignas(64) std::array<Number, 64 / sizeof(Number)> lanes{};
  Isa::store(lanes.data(), vector);
  return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

template <class Isa, size_t kParts, size_t... kLines, class... Sums>
OPPROF_TARGET double read_lines(Arrays arrays, int64_t passes, Sums... sums) {
  const size_t lanes = Isa::vector_bytes() / sizeof(double);
  const auto one = Isa::splat(1.0);
  for (; passes > 0; --passes) {
    for (const double* at = arrays.a; at < arrays.a + (arrays.count / kParts); at += kBlockDoubles / kParts) {
      for (size_t lane = 0; lane < kLineDoubles; lane += lanes) {
        ((sums =
              Isa::multiply_add(Isa::load(at + line_offset<kParts>(kLines, arrays.count) + lane), one, sums)),
         ...);
      }
    }
    keep_accesses();
  }
  return (total_of<Isa, double>(sums) + ...);
}

template <class Isa, size_t kParts>
OPPROF_TARGET double read(Arrays arrays, int64_t passes) {
  const auto zero = Isa::splat(0.0);
  return read_lines<Isa, kParts, 0, 1, 2, 3, 4, 5, 6, 7>(arrays, passes, zero, zero, zero, zero, zero, zero,
                                                         zero, zero);
}

template <class Isa, Pattern kPattern>
OPPROF_TARGET typename Isa::Doubles value_at(const Arrays& arrays, size_t at, typename Isa::Doubles one) {
  if constexpr (kPattern == Pattern::kCopy) {
    return Isa::load(arrays.b + at);
  } else if constexpr (kPattern == Pattern::kTriad) {
    return Isa::multiply_add(Isa::load(arrays.c + at), one, Isa::load(arrays.b + at));
  } else if constexpr (kPattern == Pattern::kUpdate) {
    return Isa::multiply_add(Isa::load(arrays.a + at), one, one);
  } else {
    return one;
  }
}

template <class Isa, Pattern kPattern, size_t kParts, bool kPastCaches>
OPPROF_TARGET double write(Arrays given, int64_t passes) {
  // A copy that no store can alias, so that the pointers stay in registers.
  const Arrays arrays{given.a, given.b, given.c, given.count};
  const size_t lanes = Isa::vector_bytes() / sizeof(double);
  const auto one = Isa::splat(unknown_to_the_compiler(1.0));
  for (; passes > 0; --passes) {
    for (size_t block = 0; block < arrays.count / kParts; block += kBlockDoubles / kParts) {
#pragma GCC unroll 8
      for (size_t line = 0; line < kBlockLines; ++line) {
        for (size_t lane = 0; lane < kLineDoubles; lane += lanes) {
          const size_t at = block + line_offset<kParts>(line, arrays.count) + lane;
          if constexpr (kPastCaches) {
            Isa::stream(arrays.a + at, value_at<Isa, kPattern>(arrays, at, one));
          } else {
            Isa::store(arrays.a + at, value_at<Isa, kPattern>(arrays, at, one));
          }
        }
      }
      keep_accesses();
    }
  }
  return 0;
}

template <class Isa, class Number, class... Chain>
OPPROF_TARGET double run_chains(int64_t rounds, Chain... chain) {
  const auto one = Isa::splat(unknown_to_the_compiler(Number{1}));
#ifdef __aarch64__
  // NEON overwrites the addend, so any other order would cost a move each time.
  for (; rounds > 0; --rounds) ((chain = Isa::multiply_add(one, one, chain)), ...);
#else
  // Where the two are not fused, any other order would let the compiler multiply only once.
  for (; rounds > 0; --rounds) ((chain = Isa::multiply_add(chain, one, one)), ...);
#endif
  return (total_of<Isa, Number>(chain) + ...);
}

template <class Isa, class Number, size_t... kChain>
OPPROF_TARGET double chains_of(int64_t rounds, std::index_sequence<kChain...> /*chains*/) {
  // Chains that are seen to start alike would be computed once.
  return run_chains<Isa, Number>(rounds, Isa::splat(unknown_to_the_compiler(Number{0 * kChain}))...);
}

template <class Isa, class Number>
double chains(int64_t rounds) {
  return chains_of<Isa, Number>(rounds, std::make_index_sequence<Isa::kChains>());
}

// The C library may use string instructions, or zero whole lines, which no vector loop can match.
template <Pattern kPattern>
double by_library(Arrays arrays, int64_t passes) {
  for (; passes > 0; --passes) {
    if constexpr (kPattern == Pattern::kCopy) {
      std::memcpy(arrays.a, arrays.b, arrays.count * sizeof(double));
    } else {
      // Eight bytes of 0x3F are a normal double.
      std::memset(arrays.a, kPattern == Pattern::kZero ? 0 : 0x3F, arrays.count * sizeof(double));
    }
    keep_accesses();
  }
  return 0;
}

template <class Isa, Pattern kPattern>
std::vector<Way> ways_to_write() {
  std::vector<Way> ways;
  if constexpr (kPattern != Pattern::kUpdate) {
    ways.push_back({"non-temporal stores", true, write<Isa, kPattern, 1, true>});
    ways.push_back({"non-temporal stores, interleaved", true, write<Isa, kPattern, 4, true>});
  }
  ways.push_back({"stores", false, write<Isa, kPattern, 1, false>});
  ways.push_back({"stores, interleaved", true, write<Isa, kPattern, 4, false>});
  if constexpr (kPattern == Pattern::kCopy) ways.push_back({"memcpy", false, by_library<kPattern>});
  if constexpr (kPattern == Pattern::kWrite) ways.push_back({"memset", false, by_library<kPattern>});
  return ways;
}

template <class Isa>
Kernels kernels_for(const char* instructions) {
  const std::vector<Way> reads{{"loads, interleaved", true, read<Isa, 4>}, {"loads", false, read<Isa, 1>}};
  const std::vector<Way> zeroings{{"memset", false, by_library<Pattern::kZero>}};
  return {
      instructions,
      {
          ways_to_write<Isa, Pattern::kCopy>(),
          reads,
          ways_to_write<Isa, Pattern::kWrite>(),
          ways_to_write<Isa, Pattern::kTriad>(),
          ways_to_write<Isa, Pattern::kUpdate>(),
          zeroings,
      },
      chains<Isa, float>,
      chains<Isa, double>,
  };
}

}  // namespace opprof::probes::loops
