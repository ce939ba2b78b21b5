// Tells the profile where each tensor lies, in buffers that are named for what they hold.
#pragma once

#include "adapters/ggml/model_parts.h"

namespace opprof::ggml {

// The nodes and their inputs.
void place_tensors(const Library& ggml, Nodes nodes);

}  // namespace opprof::ggml
