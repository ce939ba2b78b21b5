// How a compiled `kernel<<<grid, block, shared, stream>>>(...)` hands its configuration to the launch.
#include "front_end.h"

using namespace sim;

#ifdef SIMULATE_HIP
#define HIDDEN_API(name) __hip##name
#else
#define HIDDEN_API(name) __cuda##name
#endif

namespace {

thread_local struct {
  Dim3 grid, block;
  std::size_t shared_bytes;
  Handle stream;
} configuration;

}  // namespace

EXPORT Status HIDDEN_API(PushCallConfiguration)(Dim3 grid, Dim3 block, std::size_t shared_bytes,
                                                Handle stream) {
  configuration = {grid, block, shared_bytes, stream};
  return kSuccess;
}

EXPORT Status HIDDEN_API(PopCallConfiguration)(Dim3* grid, Dim3* block, std::size_t* shared_bytes,
                                               Handle* stream) {
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  *stream = configuration.stream;
  return kSuccess;
}
