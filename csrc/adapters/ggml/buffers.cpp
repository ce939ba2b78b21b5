#include "adapters/ggml/buffers.h"

#include <map>
#include <mutex>
#include <utility>

#include "adapters/ggml/bench.h"
#include "adapters/ggml/model_files.h"
#include "opprof.h"

namespace opprof::ggml {
namespace {

// ggml marks weights and compute buffers. The caches are known by llama.cpp's names for their tensors.
const char* purpose_of(const Library& ggml, const Tensor& tensor) {
  const int usage = ggml.buffer_get_usage(tensor.buffer);
  if (usage == kUsageWeights) return " weights";
  if (usage == kUsageCompute) return " compute";
  const std::string_view name = std::string_view(&tensor.name).substr(0, 8);
  if (name == "cache_k_" || name == "cache_v_") return " KV cache";
  return name == "cache_r_" || name == "cache_s_" ? " recurrent state" : "";
}

// Which model or test of llama-bench it belongs to.
std::string owner_of(Buffer* buffer, bool holds_weights) {
  if (const auto model = holds_weights ? model_in(buffer) : nullptr) {
    return " (" + model->path.substr(model->path.rfind('/') + 1) + ")";
  }
  const Bench* bench = Bench::of_program();
  const bool is_of_test = !holds_weights && bench != nullptr && bench->has_test();
  return is_of_test ? " (test " + std::to_string(bench->test_number()) + ")" : "";
}

// The second buffer of a name is "CPU compute 2".
std::string distinct_name(const std::string& name, Buffer* buffer, size_t bytes) {
  struct Names {
    std::mutex mutex;
    uint32_t epoch = 0;
    std::map<std::string, std::map<std::pair<Buffer*, size_t>, size_t>> numbers;
  };
  // Never destroyed: threads may compute while the process exits.
  static auto& names = *new Names;
  const std::scoped_lock lock(names.mutex);
  if (const uint32_t epoch = opprof_epoch(); std::exchange(names.epoch, epoch) != epoch)
    names.numbers.clear();
  auto& alike = names.numbers[name];
  const size_t number = alike.try_emplace({buffer, bytes}, alike.size() + 1).first->second;
  return number == 1 ? name : name + " " + std::to_string(number);
}

}  // namespace

void place_tensors(const Library& ggml, Nodes nodes) {
  std::map<Buffer*, std::string> names;
  const auto place = [&](const Tensor& tensor) {
    const Tensor& owner = tensor.view_src == nullptr ? tensor : *tensor.view_src;
    Buffer* const buffer = owner.buffer;
    if (buffer == nullptr || owner.data == nullptr) return;
    const size_t buffer_bytes = ggml.buffer_get_size(buffer);
    std::string& name = names[buffer];
    if (name.empty()) {
      name = std::string(ggml.buffer_name(buffer)) + purpose_of(ggml, owner) +
             owner_of(buffer, ggml.buffer_get_usage(buffer) == kUsageWeights);
      name = distinct_name(name, buffer, buffer_bytes);
    }
    opprof_tensor placed{};
    placed.size = sizeof(placed);
    placed.name = &owner.name;
    placed.buffer_id = reinterpret_cast<uintptr_t>(buffer);
    placed.buffer_name = name.c_str();
    placed.buffer_bytes = static_cast<int64_t>(buffer_bytes);
    placed.offset = static_cast<char*>(owner.data) - static_cast<char*>(ggml.buffer_get_base(buffer));
    placed.bytes = static_cast<int64_t>(ggml.nbytes(&owner));
    opprof_place_tensor(&placed);
  };
  for (size_t index = 0; index < nodes.count; ++index) {
    for (const Tensor* input : nodes[index].src) {
      if (input != nullptr) place(*input);
    }
    place(nodes[index]);
  }
}

}  // namespace opprof::ggml
