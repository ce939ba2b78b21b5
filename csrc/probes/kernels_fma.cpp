#include "probes/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define OPPROF_TARGET __attribute__((target("avx,fma")))
#include "probes/kernel_loops.h"

namespace opprof::probes {
namespace {

struct Fma : loops::FixedVectors<Fma, 32> {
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
