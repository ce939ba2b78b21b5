#include "adapters/ggml/configuration.h"

#include <algorithm>
#include <utility>

#include "adapters/ggml/about_run.h"
#include "adapters/ggml/bench.h"
#include "adapters/ggml/model_files.h"
#include "adapters/ggml/rows.h"

namespace opprof::ggml {
namespace {

thread_local int cpu_threads = 0;

// Those that show in the first layer, under llama-bench's names.
std::string options_seen(const Library& ggml, Nodes nodes) {
  std::string keys;
  std::string values;
  bool has_flash_attention = false;
  for (size_t at = 0; at < std::min(nodes.count, kNodesOfFirstLayer); ++at) {
    has_flash_attention = has_flash_attention || ggml.is_op(nodes[at], "FLASH_ATTN_EXT");
    const Tensor* viewed = nodes[at].view_src;
    const std::string_view name = viewed == nullptr ? "" : std::string_view(&viewed->name).substr(0, 7);
    if (name == "cache_k") keys = ggml.type_name(viewed->type);
    if (name == "cache_v") values = ggml.type_name(viewed->type);
  }
  if (keys.empty()) return "";
  return "type_k=" + keys + (values.empty() ? "" : ", type_v=" + values) +
         (has_flash_attention ? ", flash_attn=1" : ", flash_attn=0");
}

opprof_labels with_text(opprof_labels others, const char* name, const std::string& text) {
  return with_label(others, name, text.empty() ? nullptr : text.c_str());
}

}  // namespace

void note_cpu_threads(int threads) { cpu_threads = threads; }

Configuration Configuration::of(const Library& ggml, Graph* graph, Nodes nodes) {
  describe_program(ggml);
  const int threads = std::exchange(cpu_threads, 0);
  Batch batch = batch_of(ggml, graph, nodes);
  opprof_labels labels = 0;
  if (const auto model = model_of(ggml, nodes)) {
    describe_model(model->description());
    labels = with_text(labels, "model", model->path);
  }
  if (threads > 0 && (labels != 0 || batch.tokens > 0))
    labels = with_text(labels, "threads", std::to_string(threads));
  if (Bench* bench = Bench::of_program(); bench != nullptr && bench->has_test()) {
    batch.phase = bench->take_tokens(batch.tokens, batch.phase);
    labels = with_text(with_text(labels, "test", bench->test_name()), "options", bench->options());
  } else if (batch.tokens > 0) {
    labels = with_text(labels, "options", options_seen(ggml, nodes));
  }
  return {with_label(labels, "phase", batch.phase), batch.tokens, ggml::is_untimed(batch.phase)};
}

}  // namespace opprof::ggml
