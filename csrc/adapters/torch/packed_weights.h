// A quantised convolution's weights are an object that tells their sizes only by unpacking them.
#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <vector>

namespace opprof::pytorch {

struct PackedWeights {
  std::vector<int64_t> sizes;
  std::vector<int64_t> stride;
};

// Each object is unpacked once, in the profiler's own time. Empty if the value is of another kind.
std::optional<PackedWeights> packed_weights_of(const c10::IValue& value);

// A weak reference keeps an object's memory, so none may outlast the session.
void forget_packed_weights();

}  // namespace opprof::pytorch
