// The head of the report: the build, the devices and the command line.
#pragma once

#include <string>

#include "adapters/ggml/library.h"

namespace opprof::ggml {

// Each is cheap after the calling thread's first call in a session.
void describe_program(const Library& ggml);
void describe_backend(const Library& ggml, Backend* backend);
void describe_model(const std::string& description);

}  // namespace opprof::ggml
