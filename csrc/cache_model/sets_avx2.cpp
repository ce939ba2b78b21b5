// A lookup for up to 16 ways, on processors that compare eight at once.
#include "cache_model/sets.h"

#ifdef __x86_64__
#include <immintrin.h>

#include <array>

namespace opprof::cache {

namespace {

// A set is one or two vectors of eight ways.
template <size_t kVectors, bool kSetsArePowerOfTwo>
[[gnu::target("avx2,bmi")]] size_t filter_wide_sets(const Sets sets, const uint64_t* addresses, size_t count,
                                                    uint64_t* missed) {
  // From `kMoving[16 - n]` on, n ways are all ones.
  alignas(64) static constexpr std::array<int32_t, 32> kMoving{-1, -1, -1, -1, -1, -1, -1, -1,
                                                               -1, -1, -1, -1, -1, -1, -1, -1};
  const __m256i one_on = _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6);
  const uint32_t last_way = 1U << (sets.ways - 1);
  auto* const tags = reinterpret_cast<__m256i*>(sets.tags);
  size_t misses = 0;
  for (size_t at = 0; at < count; ++at) {
    const uint64_t address = addresses[at];
    const auto [number, tag] = sets.place_of<kSetsArePowerOfTwo>(address);
    __m256i* const set = tags + (number * kVectors);
    // The operands of a loop often share a set, and take turns in its first ways. Constant moves for those
    // spare the next lookup the wait for this one's mask.
    const uint32_t* const ways = sets.tags + (number * kVectors * 8);
    if (ways[0] == tag) continue;
    if (ways[1] == tag) {
      set[0] = _mm256_permutevar8x32_epi32(set[0], _mm256_setr_epi32(1, 0, 2, 3, 4, 5, 6, 7));
      continue;
    }
    if (ways[2] == tag) {
      set[0] = _mm256_permutevar8x32_epi32(set[0], _mm256_setr_epi32(2, 0, 1, 3, 4, 5, 6, 7));
      continue;
    }
    __m256i before = _mm256_set1_epi32(static_cast<int>(tag));
    uint32_t found = 0;
    for (size_t part = 0; part < kVectors; ++part) {
      const int equal = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(set[part], before)));
      found |= static_cast<uint32_t>(equal) << (8 * part);
    }
    const int32_t* const moving = &kMoving[15 - _tzcnt_u32(found | last_way)];
    for (size_t part = 0; part < kVectors; ++part) {
      const __m256i turned = _mm256_permutevar8x32_epi32(set[part], one_on);
      const __m256i moves = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(moving + (8 * part)));
      set[part] = _mm256_blendv_epi8(set[part], _mm256_blend_epi32(turned, before, 1), moves);
      before = turned;
    }
    missed[misses] = address;
    misses += found == 0 ? 1 : 0;
  }
  return misses;
}

}  // namespace

Filter wide_filter(const Sets& sets) {
  if (sets.ways <= 4 || sets.ways > 16 || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi"))
    return nullptr;
  if (sets.are_power_of_two()) return sets.ways <= 8 ? filter_wide_sets<1, true> : filter_wide_sets<2, true>;
  return sets.ways <= 8 ? filter_wide_sets<1, false> : filter_wide_sets<2, false>;
}

}  // namespace opprof::cache
#else
opprof::cache::Filter opprof::cache::wide_filter(const Sets& /*sets*/) { return nullptr; }
#endif
