// Compiles only if the adapter's idea of ggml's structures is what ggml's own headers say.
#include <ggml-backend.h>
#include <ggml.h>
#include <gguf.h>

#include "adapters/ggml/layout.h"

namespace ours = opprof::ggml;

#define SAME_FIELD(theirs, Ours, field)                                  \
  static_assert(offsetof(theirs, field) == offsetof(ours::Ours, field)); \
  static_assert(sizeof(decltype(theirs::field)) == sizeof(decltype(ours::Ours::field)))

SAME_FIELD(ggml_tensor, Tensor, type);
SAME_FIELD(ggml_tensor, Tensor, buffer);
SAME_FIELD(ggml_tensor, Tensor, ne);
SAME_FIELD(ggml_tensor, Tensor, nb);
SAME_FIELD(ggml_tensor, Tensor, op);
SAME_FIELD(ggml_tensor, Tensor, flags);
SAME_FIELD(ggml_tensor, Tensor, src);
SAME_FIELD(ggml_tensor, Tensor, view_src);
SAME_FIELD(ggml_tensor, Tensor, view_offs);
SAME_FIELD(ggml_tensor, Tensor, data);
static_assert(offsetof(ggml_tensor, name) == offsetof(ours::Tensor, name));

SAME_FIELD(ggml_init_params, InitParams, mem_size);
SAME_FIELD(ggml_init_params, InitParams, mem_buffer);
SAME_FIELD(ggml_init_params, InitParams, no_alloc);
static_assert(sizeof(ggml_init_params) == sizeof(ours::InitParams));

SAME_FIELD(gguf_init_params, GgufParams, no_alloc);
static_assert(offsetof(gguf_init_params, ctx) == offsetof(ours::GgufParams, ctx));
static_assert(sizeof(gguf_init_params) == sizeof(ours::GgufParams));

static_assert(GGUF_TYPE_UINT16 == ours::kGgufUint16 && GGUF_TYPE_UINT32 == ours::kGgufUint32);
static_assert(GGUF_TYPE_STRING == ours::kGgufString);
static_assert(GGML_BACKEND_BUFFER_USAGE_WEIGHTS == ours::kUsageWeights);
static_assert(GGML_BACKEND_BUFFER_USAGE_COMPUTE == ours::kUsageCompute);
static_assert(GGML_STATUS_SUCCESS == ours::kSuccess);
static_assert(GGML_TYPE_F16 == ours::kTypeF16 && GGML_TYPE_I32 == ours::kTypeI32);
static_assert(GGML_TENSOR_FLAG_INPUT == ours::kFlagInput && GGML_TENSOR_FLAG_COMPUTE == ours::kFlagCompute);
static_assert(GGML_MAX_N_THREADS == ours::kMostThreads);
