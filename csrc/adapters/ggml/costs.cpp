#include "adapters/ggml/costs.h"

#include <algorithm>
#include <bitset>
#include <map>

namespace opprof::ggml {
namespace {

constexpr uint16_t kHalfMinusInfinity = 0xFC00;
constexpr size_t kMostExperts = 4096;

// For each element of the result or of the first input, whichever has more.
double flops_per_element(std::string_view op) {
  static const auto& table = *new std::map<std::string_view, int>{
      {"CONCAT", 0},  {"CONT", 0},       {"CPY", 0},     {"DUP", 0},      {"FILL", 0},   {"GET_ROWS", 0},
      {"PAD", 0},     {"REPEAT", 0},     {"ROLL", 0},    {"SET_ROWS", 0}, {"IM2COL", 0}, {"ADD", 1},
      {"ADD1", 1},    {"ADD_ID", 1},     {"SUB", 1},     {"MUL", 1},      {"DIV", 1},    {"SQR", 1},
      {"SQRT", 1},    {"LOG", 1},        {"SIN", 1},     {"COS", 1},      {"SCALE", 1},  {"CLAMP", 1},
      {"UNARY", 1},   {"LEAKY_RELU", 1}, {"SUM", 1},     {"SUM_ROWS", 1}, {"CUMSUM", 1}, {"MEAN", 1},
      {"ARGMAX", 1},  {"RMS_NORM", 3},   {"L2_NORM", 3}, {"ROPE", 3},     {"NORM", 5},   {"GROUP_NORM", 5},
      {"SOFT_MAX", 5}};
  const auto found = table.find(op);
  return found == table.end() ? -1 : found->second;
}

double flops_of(const Library& ggml, const Tensor& node) {
  const std::string_view op = ggml.op_name(node.op);
  const auto results = static_cast<double>(node.elements());
  if (op == "MUL_MAT" || op == "MUL_MAT_ID") return 2 * results * static_cast<double>(node.src[0]->ne[0]);
  if (op == "OUT_PROD") return 2 * results * static_cast<double>(node.src[0]->ne[1]);
  if (op == "GLU") return 2 * results;
  if (op == "FLASH_ATTN_EXT") {
    // Each pair of a query and a key is used twice: for the score, and to weight the value.
    return 2 * (static_cast<double>(node.src[0]->elements()) + results) *
           static_cast<double>(node.src[1]->ne[1]);
  }
  const double each = flops_per_element(op);
  if (each <= 0 || node.src[0] == nullptr) return each;
  return each * std::max(results, static_cast<double>(node.src[0]->elements()));
}

template <class Value>
const Value* row_of(const Tensor& tensor, int64_t row, int64_t slice = 0) {
  const size_t offset =
      (row * tensor.nb[1]) + (slice % tensor.ne[2] * tensor.nb[2]) + (slice / tensor.ne[2] * tensor.nb[3]);
  return reinterpret_cast<const Value*>(static_cast<const char*>(tensor.data) + offset);
}

}  // namespace

bool may_fuse(const Library& ggml, const Tensor& node, const Tensor& next) {
  return ggml.is_op(node, "RMS_NORM") && ggml.is_op(next, "MUL") && ggml.is_computed(next) &&
         (next.src[0] == &node || next.src[1] == &node);
}

std::vector<const Tensor*> inputs_of(const Library& ggml, Step step) {
  std::vector<const Tensor*> inputs;
  for (const Tensor* node : {step.first, step.last}) {
    size_t count = node->src.size();
    if (ggml.is_op(*node, "CPY")) count = 1;
    if (ggml.is_op(*node, "SET_ROWS")) count = 2;
    for (size_t at = 0; at < count; ++at) {
      const Tensor* input = node->src[at];
      if (input != nullptr && input != step.first && std::count(inputs.begin(), inputs.end(), input) == 0) {
        inputs.push_back(input);
      }
    }
  }
  return inputs;
}

Cost cost_of(const Library& ggml, Step step) {
  const Tensor& node = *step.last;
  Cost cost{0, ggml.bytes_of(node), flops_of(ggml, node)};
  if (step.is_fused()) cost.flops += flops_of(ggml, *step.first);
  for (const Tensor* input : inputs_of(ggml, step)) cost.bytes_in += ggml.bytes_of(*input);
  if (ggml.is_op(node, "GET_ROWS")) {
    const Tensor& table = *node.src[0];
    cost.bytes_in +=
        ggml.bytes_of(std::min(node.elements(), table.elements()), table.type) - ggml.bytes_of(table);
  } else if (ggml.is_op(node, "SET_ROWS")) {
    cost.bytes_out = ggml.bytes_of(node.src[0]->elements(), node.type);
  }
  return cost;
}

bool cost_depends_on_data(const Library& ggml, const Tensor& node) {
  return ggml.is_op(node, "MUL_MAT_ID") || (ggml.is_op(node, "FLASH_ATTN_EXT") && node.src[3] != nullptr);
}

Cost DataCosts::of(const Tensor& node, Cost from_shapes) {
  return ggml_.is_op(node, "MUL_MAT_ID") ? of_experts(node, from_shapes) : of_attention(node, from_shapes);
}

Cost DataCosts::of_attention(const Tensor& node, Cost cost) {
  const Tensor& mask = *node.src[3];
  if (mask.type != kTypeF16 || !ggml_.is_readable(mask)) return {-1, cost.bytes_out, -1};
  const int64_t queries = node.src[0]->ne[1];
  const int64_t keys = node.src[1]->ne[1];
  const int64_t all_keys = keys * mask.ne[2] * mask.ne[3];
  const Unmasked visible = visible_in(mask, queries, keys);
  const int64_t cache_bytes =
      ggml_.bytes_of(*node.src[1]) + (node.src[2] == node.src[1] ? 0 : ggml_.bytes_of(*node.src[2]));
  cost.bytes_in -= cache_bytes / keys * (all_keys - visible.keys) / (all_keys / keys);
  cost.flops = cost.flops / static_cast<double>(all_keys * queries) * static_cast<double>(visible.pairs);
  return cost;
}

DataCosts::Unmasked DataCosts::visible_in(const Tensor& mask, int64_t queries, int64_t keys) {
  for (const Unmasked& known : masks_) {
    if (known.mask == &mask) return known;
  }
  Unmasked visible{&mask};
  constexpr int64_t kKeysAtOnce = 1024;
  for (int64_t slice = 0; slice < mask.ne[2] * mask.ne[3]; ++slice) {
    for (int64_t first = 0; first < keys; first += kKeysAtOnce) {
      const int64_t count = std::min(kKeysAtOnce, keys - first);
      std::array<int32_t, kKeysAtOnce> uses{};
      for (int64_t query = 0; query < queries; ++query) {
        const uint16_t* row = row_of<uint16_t>(mask, query, slice) + first;
        for (int64_t key = 0; key < count; ++key) uses[key] += row[key] != kHalfMinusInfinity ? 1 : 0;
      }
      for (const int32_t used : uses) {
        visible.pairs += used;
        visible.keys += used > 0 ? 1 : 0;
      }
    }
  }
  masks_ = {visible, masks_[0]};
  return visible;
}

Cost DataCosts::of_experts(const Tensor& node, Cost cost) {
  const Tensor& ids = *node.src[2];
  const int64_t experts = node.src[0]->ne[2];
  // One token never takes an expert twice.
  int64_t used = std::min(ids.ne[0], experts);
  if (ids.ne[1] > 1) {
    if (!ggml_.is_readable(ids) || experts > int64_t{kMostExperts}) return {-1, cost.bytes_out, cost.flops};
    std::bitset<kMostExperts> chosen;
    for (int64_t token = 0; token < ids.ne[1]; ++token) {
      const auto* row = row_of<uint32_t>(ids, token);
      for (int64_t at = 0; at < ids.ne[0]; ++at) chosen.set(row[at] % kMostExperts);
    }
    used = static_cast<int64_t>(chosen.count());
  }
  cost.bytes_in -= ggml_.bytes_of(*node.src[0]) / experts * (experts - used);
  return cost;
}

}  // namespace opprof::ggml
