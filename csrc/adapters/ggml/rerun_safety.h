#pragma once

#include "adapters/ggml/costs.h"

namespace opprof::ggml {

// OPPROF_ONCE_DEFAULT if running the step twice leaves every byte as running it once does.
uint8_t reason_to_run_once(const Library& ggml, Step step);

}  // namespace opprof::ggml
