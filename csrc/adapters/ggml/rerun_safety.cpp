#include "adapters/ggml/rerun_safety.h"

#include <algorithm>

#include "opprof.h"

namespace opprof::ggml {
namespace {

// Each fills its result from its inputs alone, and writes nothing else but the backend's work buffer.
bool is_pure(std::string_view op) {
  constexpr std::array kPure{
      "ADD",      "ADD_ID",   "ARGMAX",         "ARGSORT",    "CLAMP",    "CONCAT",     "CONT",    "COS",
      "DIV",      "DUP",      "FLASH_ATTN_EXT", "GET_ROWS",   "GLU",      "GROUP_NORM", "L2_NORM", "LOG",
      "MEAN",     "MUL",      "MUL_MAT",        "MUL_MAT_ID", "NORM",     "OUT_PROD",   "PAD",     "REPEAT",
      "RMS_NORM", "ROPE",     "SCALE",          "SIN",        "SOFT_MAX", "SQR",        "SQRT",    "SUB",
      "SUM",      "SUM_ROWS", "UNARY"};
  return std::find(kPure.begin(), kPure.end(), op) != kPure.end();
}

bool overlap(const Library& ggml, const Tensor& left, const Tensor& right) {
  const auto left_begin = reinterpret_cast<uintptr_t>(left.data);
  const auto right_begin = reinterpret_cast<uintptr_t>(right.data);
  return left_begin < right_begin + ggml.nbytes(&right) && right_begin < left_begin + ggml.nbytes(&left);
}

}  // namespace

uint8_t reason_to_run_once(const Library& ggml, Step step) {
  const std::vector<const Tensor*> inputs = inputs_of(ggml, step);
  for (const Tensor* result : {step.first, step.last}) {
    if (!is_pure(ggml.op_name(result->op))) return OPPROF_ONCE_UNSAFE;
    // The allocator gives a node its input's memory wherever it can.
    const auto is_overwritten = [&](const Tensor* input) { return overlap(ggml, *input, *result); };
    if (std::any_of(inputs.begin(), inputs.end(), is_overwritten)) return OPPROF_ONCE_OVERLAP;
  }
  return OPPROF_ONCE_DEFAULT;
}

}  // namespace opprof::ggml
