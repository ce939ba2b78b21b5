#include "adapters/ggml/plan.h"

#include <algorithm>

#include "adapters/ggml/open_call.h"
#include "base/hash.h"

namespace opprof::ggml {
namespace {

constexpr size_t kPlansKept = 8;

// Addresses cannot identify a graph, because a program builds each new one in the same memory.
uint64_t fingerprint_of(const Library& ggml, Nodes nodes, opprof_labels labels) {
  Digest digest;
  const auto add_tensor = [&digest](const Tensor& tensor) {
    digest.add(tensor.type, std::hash<std::string_view>()(&tensor.name));
    for (size_t axis = 0; axis < 4; ++axis) digest.add(tensor.ne[axis] + (tensor.nb[axis] << 24U));
  };
  digest.add(labels);
  for (size_t index = 0; index < nodes.count; ++index) {
    const Tensor& node = nodes[index];
    digest.add(reinterpret_cast<uintptr_t>(ggml.op_desc(&node)), node.flags);
    add_tensor(node);
    for (const Tensor* input : node.src) {
      if (input != nullptr) add_tensor(*input);
    }
    if (node.src[0] == node.src[1]) digest.add(index);
  }
  return digest.hash();
}

}  // namespace

std::shared_ptr<Plan> Plan::of(const Library& ggml, Nodes nodes, const Configuration& configuration) {
  // The most recently used plan is first.
  thread_local std::vector<std::pair<uint64_t, std::shared_ptr<Plan>>> recent;
  const uint64_t fingerprint = fingerprint_of(ggml, nodes, configuration.labels);
  auto found =
      std::find_if(recent.begin(), recent.end(), [&](const auto& kept) { return kept.first == fingerprint; });
  if (found == recent.end()) {
    if (recent.size() == kPlansKept) recent.pop_back();
    found = recent.insert(recent.end(), {fingerprint, std::make_shared<Plan>(ggml, nodes, configuration)});
  }
  std::rotate(recent.begin(), found, found + 1);
  return recent.front().second;
}

Plan::Plan(const Library& ggml, Nodes nodes, const Configuration& configuration)
    : ggml_(ggml), configuration_(configuration), parts_(model_parts_of(ggml, nodes)), entries_(nodes.count) {
  for (size_t index = 0; index < nodes.count; ++index) {
    if (!ggml.is_computed(nodes[index])) continue;
    Entry& entry = entries_[index];
    entry.is_computed = true;
    entry.may_fuse_with_next = index + 1 < nodes.count && may_fuse(ggml, nodes[index], nodes[index + 1]);
    entry.cost_depends_on_data = ggml::cost_depends_on_data(ggml, nodes[index]);
    ++computed_count_;
  }
}

const Row& Plan::row(Nodes nodes, size_t index, bool is_fused, const char* backend) {
  std::unique_ptr<Row>& row = is_fused ? entries_[index].fused : entries_[index].alone;
  if (!row || row->backend != backend) {
    const OpenCall profiler_time(opprof_begin(OPPROF_ASIDE));
    const Step step{&nodes[index], &nodes[is_fused ? index + 1 : index]};
    row = std::make_unique<Row>(row_of(ggml_, step, {index, parts_[index], configuration_, backend}));
  }
  return *row;
}

}  // namespace opprof::ggml
