#include "probes/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define OPPROF_TARGET __attribute__((target("avx512f")))
#include "probes/kernel_loops.h"

namespace opprof::probes {
namespace {

struct Avx512 : loops::FixedVectors<Avx512, 64> {
  static constexpr size_t kChains = 24;
  OPPROF_TARGET static void stream(double* to, Doubles value) { _mm512_stream_pd(to, value); }
  OPPROF_TARGET static Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
    return _mm512_fmadd_pd(a, b, c);
  }
  OPPROF_TARGET static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
};

}  // namespace

void add_avx512(std::vector<Kernels>& supported) {
  if (__builtin_cpu_supports("avx512f")) supported.push_back(loops::kernels_for<Avx512>("AVX-512"));
}

}  // namespace opprof::probes
#endif
