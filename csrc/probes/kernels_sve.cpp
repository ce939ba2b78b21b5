#include "probes/kernels.h"

#ifdef __aarch64__
// Older compilers take SVE only as a flag for a whole file.
#if defined(__linux__) && (defined(__clang__) ? __clang_major__ >= 18 : __GNUC__ >= 11)
#include <arm_sve.h>
#include <sys/auxv.h>

#define OPPROF_TARGET __attribute__((target("+sve")))
#include "probes/kernel_loops.h"

namespace opprof::probes {
namespace {

struct Sve {
  using Doubles = svfloat64_t;
  using Floats = svfloat32_t;
  static constexpr size_t kChains = 24;
  OPPROF_TARGET static size_t vector_bytes() { return svcntb(); }
  OPPROF_TARGET static Doubles splat(double value) { return svdup_f64(value); }
  OPPROF_TARGET static Floats splat(float value) { return svdup_f32(value); }
  OPPROF_TARGET static Doubles load(const double* from) { return svld1(svptrue_b8(), from); }
  OPPROF_TARGET static void store(double* to, Doubles value) { svst1(svptrue_b8(), to, value); }
  OPPROF_TARGET static void store(float* to, Floats value) { svst1(svptrue_b8(), to, value); }
  OPPROF_TARGET static void stream(double* to, Doubles value) { svstnt1(svptrue_b8(), to, value); }
  OPPROF_TARGET static Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
    return svmad_x(svptrue_b8(), a, b, c);
  }
  OPPROF_TARGET static Floats multiply_add(Floats a, Floats b, Floats c) {
    return svmad_x(svptrue_b8(), a, b, c);
  }
};

}  // namespace

void add_sve(std::vector<Kernels>& supported) {
  if ((getauxval(AT_HWCAP) & HWCAP_SVE) == 0) return;
  // At 16 bytes it is no wider than NEON.
  const size_t bytes = Sve::vector_bytes();
  if (bytes == 32 || bytes == 64) supported.push_back(loops::kernels_for<Sve>("SVE"));
}

}  // namespace opprof::probes
#else
void opprof::probes::add_sve(std::vector<Kernels>& /*supported*/) {}
#endif
#endif
