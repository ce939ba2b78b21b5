#include "adapters/ggml/model_parts.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/text.h"

namespace opprof::ggml {
namespace {

using Text = std::string_view;

constexpr const char* kAttention = "attention";
constexpr const char* kFeedForward = "feed-forward";
constexpr const char* kRecurrent = "recurrent";

bool starts_with_any(Text text, std::initializer_list<Text> starts) {
  return std::any_of(starts.begin(), starts.end(), [&](Text start) { return starts_with(text, start); });
}

// "CPU#Qcur-3 (view)#0", the scheduler's copy of a view, gives "Qcur-3".
Text own_name(const Tensor& tensor) {
  Text name = &tensor.name;
  if (const size_t mark = name.find('#'); mark != Text::npos) name.remove_prefix(mark + 1);
  return name.substr(0, name.find_first_of(" #"));
}

// -1 if it is not one.
int whole_number(Text text) {
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? number : -1;
}

const char* block_named(Text name) {
  // The residual sum that feeds the feed-forward block is the last of attention.
  if (starts_with(name, "ffn_inp")) return nullptr;
  if (starts_with_any(name, {"ffn", "channel_mix"})) return kFeedForward;
  if (starts_with_any(name, {"ssm", "time_mix", "shortconv"})) return kRecurrent;
  const bool is_attention =
      starts_with_any(name, {"attn", "cross_attn", "Qcur", "Kcur", "Vcur", "kq", "__fattn"});
  return is_attention ? kAttention : nullptr;
}

// From a weight's name, such as "blk.3.attn_q.weight", or else from the node's own, such as "Qcur-3".
ModelPart part_named_by(const Tensor& node) {
  for (const Tensor* input : node.src) {
    const Text name = input == nullptr ? "" : own_name(*input);
    const size_t start = name.find("blk.");
    const size_t end = start == Text::npos ? start : name.find('.', start + 4);
    if (end == Text::npos) continue;
    return {whole_number(name.substr(start + 4, end - start - 4)), block_named(name.substr(end + 1))};
  }
  // An unnamed view takes its source's name, and that may be of an earlier block.
  if (node.view_src != nullptr) return {};
  const Text name = own_name(node);
  const size_t dash = name.rfind('-');
  const int layer = dash == Text::npos ? -1 : whole_number(name.substr(dash + 1));
  return layer < 0 ? ModelPart{} : ModelPart{layer, block_named(name)};
}

bool is_norm(const Library& ggml, const Tensor& node) {
  return ggml.is_op(node, "RMS_NORM") || ggml.is_op(node, "NORM");
}

// The final norm and all after it.
size_t start_of_output(const Library& ggml, Nodes nodes, const std::vector<ModelPart>& parts) {
  size_t start = nodes.count;
  while (start > 0 && parts[start - 1].layer < 0) --start;
  for (size_t at = start; at < nodes.count; ++at) {
    if (is_norm(ggml, nodes[at]) || starts_with(own_name(nodes[at]), "result")) return at;
  }
  return start;
}

// A prompt's tokens follow each other; those generated for several sequences at once do not.
bool are_mostly_consecutive(const Tensor& positions, int64_t tokens) {
  const auto* position = static_cast<const int32_t*>(positions.data);
  int64_t consecutive = 0;
  for (int64_t at = 1; at < tokens; ++at)
    consecutive += position[at] - int64_t{position[at - 1]} == 1 ? 1 : 0;
  return 2 * consecutive >= tokens;
}

}  // namespace

std::vector<ModelPart> model_parts_of(const Library& ggml, Nodes nodes) {
  std::vector<ModelPart> parts(nodes.count);
  for (size_t at = 0; at < nodes.count; ++at) parts[at] = part_named_by(nodes[at]);
  if (std::none_of(parts.begin(), parts.end(), [](const ModelPart& part) { return part.block != nullptr; })) {
    return std::vector<ModelPart>(nodes.count);
  }
  const size_t output = start_of_output(ggml, nodes, parts);
  ModelPart current{-1, "embedding"};
  for (size_t at = 0; at < nodes.count; ++at) {
    ModelPart named = parts[at];
    // A norm belongs with the weights that scale its result.
    if (named.block == nullptr && is_norm(ggml, nodes[at]) && at + 1 < nodes.count &&
        parts[at + 1].layer >= 0) {
      named = parts[at + 1];
    }
    if (named.layer >= 0 && named.layer != current.layer) current = {named.layer, kAttention};
    if (named.block != nullptr) current.block = named.block;
    parts[at] = at < output ? current : ModelPart{-1, "output"};
  }
  return parts;
}

Batch batch_of(const Library& ggml, Graph* graph, Nodes nodes) {
  int64_t tokens = 0;
  const Tensor* positions = nullptr;
  for (size_t at = 0; at < std::min(nodes.count, kNodesOfFirstLayer) && positions == nullptr; ++at) {
    const Tensor& node = nodes[at];
    if (ggml.is_op(node, "ROPE")) positions = node.src[1];
    for (const Tensor* input : node.src) {
      if (tokens > 0 || input == nullptr) continue;
      if (own_name(*input) == "inp_tokens") tokens = input->ne[0];
      if (own_name(*input) == "inp_embd") tokens = input->ne[1];
    }
  }
  if (tokens == 0) return {};
  // The scheduler's copy on another backend is filled later. The input itself stays among the graph's leaves.
  if (tokens > 1 && positions != nullptr && own_name(*positions) != &positions->name)
    positions = ggml.graph_get_tensor(graph, std::string(own_name(*positions)).c_str());
  const bool has_positions = positions != nullptr && positions->type == kTypeI32 &&
                             positions->ne[0] == tokens && (positions->flags & kFlagInput) != 0 &&
                             ggml.is_readable(*positions);
  const bool is_prompt = tokens > 1 && (!has_positions || are_mostly_consecutive(*positions, tokens));
  return {is_prompt ? kPrompt : kGeneration, tokens};
}

}  // namespace opprof::ggml
