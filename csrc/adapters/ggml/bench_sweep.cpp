#include "adapters/ggml/bench_sweep.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <tuple>

namespace opprof::ggml {
namespace {

struct SweptOption {
  std::string_view name;  // llama-bench's, in its JSON
  std::string_view short_form;
  std::string_view long_form;
};

// In the order of llama-bench's loops, outermost first. The model's is outside these, and the lengths'
// inside.
constexpr std::array<SweptOption, 26> kSweptOptions{{
    {"fit_target", "-fitt", "--fit-target"},
    {"fit_min_ctx", "-fitc", "--fit-ctx"},
    {"n_gpu_layers", "-ngl", "--n-gpu-layers"},
    {"n_cpu_moe", "-ncmoe", "--n-cpu-moe"},
    {"split_mode", "-sm", "--split-mode"},
    {"main_gpu", "-mg", "--main-gpu"},
    {"devices", "-dev", "--device"},
    {"tensor_split", "-ts", "--tensor-split"},
    {"tensor_buft_overrides", "-ot", "--override-tensor"},
    {"use_mmap", "-mmp", "--mmap"},
    {"use_direct_io", "-dio", "--direct-io"},
    {"no_host", "--no-host", "--no-host"},
    {"embeddings", "-embd", "--embeddings"},
    {"no_op_offload", "-nopo", "--no-op-offload"},
    {"n_batch", "-b", "--batch-size"},
    {"n_ubatch", "-ub", "--ubatch-size"},
    {"type_k", "-ctk", "--cache-type-k"},
    {"type_v", "-ctv", "--cache-type-v"},
    {"defrag_thold", "-dt", "--defrag-thold"},
    {"no_kv_offload", "-nkvo", "--no-kv-offload"},
    {"flash_attn", "-fa", "--flash-attn"},
    {"n_threads", "-t", "--threads"},
    {"cpu_mask", "-C", "--cpu-mask"},
    {"cpu_strict", "--cpu-strict", "--cpu-strict"},
    {"n_depth", "-d", "--n-depth"},
    {"poll", "--poll", "--poll"},
}};

// Their lists choose models or servers, and do not change the tests of one model.
constexpr std::array<std::string_view, 9> kModelOptions{"-m",   "--model",   "-hf",  "-hfr", "--hf-repo",
                                                        "-hff", "--hf-file", "-rpc", "--rpc"};

constexpr size_t kMostValues = 100'000;

int64_t number_in(const std::string& text) { return std::strtoll(text.c_str(), nullptr, 10); }

// A range is "first-last", "first-last+step" or "first-last*factor".
void add_value_or_range(const std::string& text, std::vector<std::string>& values) {
  const size_t dash = text.find('-');
  if (dash == 0 || dash == std::string::npos ||
      text.find_first_not_of("0123456789-+*") != std::string::npos) {
    values.push_back(text);
    return;
  }
  const size_t sign = text.find_first_of("+*");
  const int64_t last = std::min<int64_t>(number_in(text.substr(dash + 1)), INT32_MAX);
  const int64_t step =
      sign == std::string::npos ? 1 : std::min<int64_t>(number_in(text.substr(sign + 1)), INT32_MAX);
  const bool multiplies = sign != std::string::npos && text[sign] == '*';
  for (int64_t value = number_in(text); value >= 0 && value <= last && values.size() < kMostValues;
       value = multiplies ? value * step : value + step) {
    values.push_back(std::to_string(value));
  }
}

std::vector<std::string> values_in(const std::string& list) {
  std::vector<std::string> values;
  for (size_t start = 0, end = 0; start < list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    add_value_or_range(list.substr(start, end - start), values);
  }
  return values;
}

}  // namespace

std::string BenchTest::name() const {
  std::string text = prompt > 0 ? "pp" + std::to_string(prompt) : "";
  if (generated > 0) text += (prompt > 0 ? "+tg" : "tg") + std::to_string(generated);
  return depth > 0 ? text + " @ d" + std::to_string(depth) : text;
}

std::optional<BenchSweep> BenchSweep::of(const std::vector<std::string>& command) {
  BenchSweep sweep;
  sweep.values_.resize(kSweptOptions.size());
  std::vector<std::string> prompts;
  std::vector<std::string> generations;
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (size_t at = 1; at + 1 < command.size(); ++at) {
    std::string option = command[at];
    if (option.substr(0, 1) != "-") continue;
    std::replace(option.begin(), option.end(), '_', '-');
    const std::vector<std::string> values = values_in(command[at + 1]);
    const auto add_to = [&](std::vector<std::string>& list) {
      list.insert(list.end(), values.begin(), values.end());
    };
    const auto* swept = std::find_if(
        kSweptOptions.begin(), kSweptOptions.end(),
        [&](const SweptOption& known) { return option == known.short_form || option == known.long_form; });
    if (swept != kSweptOptions.end()) {
      add_to(sweep.values_[swept - kSweptOptions.begin()]);
    } else if (option == "-p" || option == "--n-prompt") {
      add_to(prompts);
    } else if (option == "-n" || option == "--n-gen") {
      add_to(generations);
    } else if (option == "-pg" && values.size() == 2) {
      pairs.emplace_back(number_in(values[0]), number_in(values[1]));
    } else if (values.size() > 1 && std::count(kModelOptions.begin(), kModelOptions.end(), option) == 0) {
      return std::nullopt;
    }
  }
  if (prompts.empty()) prompts = {"512"};
  if (generations.empty()) generations = {"128"};
  auto& lengths = sweep.lengths_;
  for (const std::string& tokens : prompts) lengths.emplace_back(number_in(tokens), 0);
  for (const std::string& tokens : generations) lengths.emplace_back(0, number_in(tokens));
  lengths.insert(lengths.end(), pairs.begin(), pairs.end());
  lengths.erase(std::remove(lengths.begin(), lengths.end(), std::pair<int64_t, int64_t>()), lengths.end());
  return lengths.empty() ? std::nullopt : std::optional(sweep);
}

BenchTest BenchSweep::test(size_t number) const {
  BenchTest test;
  std::tie(test.prompt, test.generated) = lengths_[number % lengths_.size()];
  number /= lengths_.size();
  for (size_t option = kSweptOptions.size(); option-- > 0;) {
    if (values_[option].empty()) continue;
    const std::string name(kSweptOptions[option].name);
    const std::string& value = values_[option][number % values_[option].size()];
    number /= values_[option].size();
    if (name == "n_depth") {
      test.depth = number_in(value);
    } else if (name == "n_threads") {
      test.threads = std::to_string(number_in(value));
    } else {
      test.options.insert(0, test.options.empty() ? "" : ", ").insert(0, value).insert(0, name + "=");
    }
  }
  return test;
}

}  // namespace opprof::ggml
