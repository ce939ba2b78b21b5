// cuFFT and hipFFT. A plan knows only its stream, and needs no work area.
#include "libraries.h"

using namespace sim;

#ifdef SIMULATE_HIP
using Plan = Handle;
#else
using Plan = int;
#endif
#define FFT(name) LIBRARY(fft##name)

namespace {

constexpr Status kFftFailed = 6;

auto& plan_streams = *new std::map<Plan, Handle>;
Plan last_plan = 0;

Handle stream_of_plan(Plan plan) {
  const std::scoped_lock lock(state().mutex);
  return plan_streams[plan];
}

}  // namespace

EXPORT Status FFT(GetVersion)(int* version) { return give(version, 12000); }
EXPORT Status FFT(Create)(Plan* plan) {
  const std::scoped_lock lock(state().mutex);
  return give(plan, ++last_plan);
}
EXPORT Status FFT(Destroy)(Plan plan) {
  const std::scoped_lock lock(state().mutex);
  plan_streams.erase(plan);
  return kSuccess;
}
EXPORT Status FFT(SetStream)(Plan plan, Handle stream) {
  const std::scoped_lock lock(state().mutex);
  return give(&plan_streams[plan], stream);
}
EXPORT Status FFT(SetAutoAllocation)(Plan, int) { return kSuccess; }
EXPORT Status FFT(SetWorkArea)(Plan, Address) { return kSuccess; }
EXPORT Status FFT(MakePlan1d)(Plan, int, int, int, std::size_t* work_bytes) { return give(work_bytes, 0); }
EXPORT Status FFT(MakePlanMany)(Plan, int, int*, int*, int, int, int*, int, int, int, int,
                                std::size_t* work_bytes) {
  return give(work_bytes, 0);
}

#define TRANSFORM(types)                                                                     \
  EXPORT Status FFT(Exec##types)(Plan plan, Address input, Address output) {                 \
    return library_call(__func__, "fft", kFftFailed, stream_of_plan(plan), {input, output}); \
  }

TRANSFORM(C2C)
TRANSFORM(R2C)
TRANSFORM(C2R)
TRANSFORM(Z2Z)
TRANSFORM(D2Z)
TRANSFORM(Z2D)
