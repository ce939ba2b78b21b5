#include "probes/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define OPPROF_TARGET __attribute__((target("avx,fma")))
#include "probes/kernel_loops.h"

namespace opprof::probes {
namespace {

struct Fma {
  using Doubles = __m256d;
  using Floats = __m256;
  static constexpr size_t kChains = 14;
  static constexpr size_t vector_bytes() { return sizeof(Doubles); }
  OPPROF_TARGET static Doubles splat(double value) { return _mm256_set1_pd(value); }
  OPPROF_TARGET static Floats splat(float value) { return _mm256_set1_ps(value); }
  OPPROF_TARGET static Doubles load(const double* from) { return _mm256_load_pd(from); }
  OPPROF_TARGET static void store(double* to, Doubles value) { _mm256_store_pd(to, value); }
  OPPROF_TARGET static void store(float* to, Floats value) { _mm256_store_ps(to, value); }
  OPPROF_TARGET static void stream(double* to, Doubles value) { _mm256_stream_pd(to, value); }
  OPPROF_TARGET static Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
    return _mm256_fmadd_pd(a, b, c);
  }
  OPPROF_TARGET static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
};

}  // namespace

void add_fma(std::vector<Kernels>& supported) {
  if (__builtin_cpu_supports("fma")) supported.push_back(loops::kernels_for<Fma>("AVX with FMA"));
}

}  // namespace opprof::probes
#endif
