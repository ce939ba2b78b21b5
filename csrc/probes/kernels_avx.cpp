#include "probes/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define OPPROF_TARGET __attribute__((target("avx")))
#include "probes/kernel_loops.h"

namespace opprof::probes {
namespace {

struct Avx : loops::FixedVectors<Avx, 32> {
  OPPROF_TARGET static void stream(double* to, Doubles value) { _mm256_stream_pd(to, value); }
};

}  // namespace

void add_avx(std::vector<Kernels>& supported) {
  if (__builtin_cpu_supports("avx")) supported.push_back(loops::kernels_for<Avx>("AVX"));
}

}  // namespace opprof::probes
#endif
