// The kernels that every processor of an architecture can run, and the choice among all of them.
#include "probes/kernels.h"

#ifdef __x86_64__
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define OPPROF_TARGET
#include "probes/kernel_loops.h"

namespace opprof::probes {
namespace {

struct Baseline : loops::FixedVectors<Baseline, 16> {
#ifdef __aarch64__
  static constexpr size_t kChains = 24;
  static Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
  static Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
#endif

#ifdef __x86_64__
  static constexpr const char* kName = "SSE2";
  static void stream(double* to, Doubles value) { _mm_stream_pd(to, value); }
#elif defined(__aarch64__)
  static constexpr const char* kName = "NEON";
  static void stream(double* to, Doubles value) {
    asm volatile("stnp %d0, %d1, [%2]" : : "w"(value[0]), "w"(value[1]), "r"(to) : "memory");
  }
#else
  static constexpr const char* kName = "portable";
  static void stream(double* to, Doubles value) { store(to, value); }
#endif
};

}  // namespace

std::vector<Kernels> supported_kernels() {
  std::vector<Kernels> supported;
#ifdef __x86_64__
  add_avx512(supported);
  add_fma(supported);
  add_avx(supported);
#elif defined(__aarch64__)
  add_sve(supported);
#endif
  supported.push_back(loops::kernels_for<Baseline>(Baseline::kName));
  return supported;
}

}  // namespace opprof::probes
