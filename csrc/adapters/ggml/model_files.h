// Which GGUF file a graph's weights came from. A loader reads the file's header, and then, on the same
// thread, marks the buffers that it fills as weights.
#pragma once

#include <memory>
#include <string>

#include "adapters/ggml/model_parts.h"

namespace opprof::ggml {

struct ModelFile {
  std::string path;  // as the program gave it; of the first part, if there are several
  std::string architecture;
  std::string quantisation;
  int64_t parameters = 0;
  int64_t bytes = 0;

  // As "tiny.gguf: llama Q8_0, 135M parameters, 143 MB".
  std::string description() const;
};

// `reader` is the function that gave `header`.
void note_gguf_header(void* reader, const char* path, const GgufHeader* header);
void note_buffer_usage(Buffer* buffer, int usage);

// Null if it is unknown.
std::shared_ptr<const ModelFile> model_in(Buffer* buffer);
std::shared_ptr<const ModelFile> model_of(const Library& ggml, Nodes nodes);

}  // namespace opprof::ggml
