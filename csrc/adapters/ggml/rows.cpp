#include "adapters/ggml/rows.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "adapters/ggml/notes.h"

namespace opprof::ggml {
namespace {

// A server meets a new length with every prompt, and a sweep a new configuration with every test. The profile
// must stay within the core's limits, past which records would lose all their labels.
class LabelBudget {
 public:
  enum class Detail : uint8_t { kAll, kNoDims, kNoNode, kNoLayer };

  static LabelBudget& instance() {
    static auto& budget = *new LabelBudget;
    return budget;
  }

  Detail admit(const std::string& op_in_layer, const std::string& node, const std::string& dims) {
    const std::scoped_lock lock(mutex_);
    if (!admit_row(node, kMostDetailedRows)) {
      return admit_row(op_in_layer, kMostRows) ? Detail::kNoNode : Detail::kNoLayer;
    }
    const std::hash<std::string> hash;
    std::vector<size_t>& known = dims_of_rows_[hash(node)];
    if (std::count(known.begin(), known.end(), hash(dims)) > 0) return Detail::kAll;
    if (!known.empty()) {
      if (known.size() >= kMostDimsOfANode || rows_ >= kMostDetailedRows) return Detail::kNoDims;
      ++rows_;
    }
    known.push_back(hash(dims));
    return Detail::kAll;
  }

 private:
  static constexpr size_t kMostDimsOfANode = 8;
  static constexpr size_t kMostDetailedRows = 18'000;
  static constexpr size_t kMostRows = 30'000;

  bool admit_row(const std::string& name, size_t most_rows) {
    const size_t key = std::hash<std::string>()(name);
    if (dims_of_rows_.count(key) > 0) return true;
    if (rows_ >= most_rows) return false;
    dims_of_rows_.try_emplace(key);
    ++rows_;
    return true;
  }

  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<size_t>> dims_of_rows_;
  size_t rows_ = 0;
};

int rank_of(const Tensor& tensor) {
  int rank = 4;
  while (rank > 1 && tensor.ne[rank - 1] == 1) --rank;
  return rank;
}

std::string dims_of(const Tensor& tensor) {
  std::string text = std::to_string(tensor.ne[0]);
  for (int axis = 1; axis < rank_of(tensor); ++axis) text += "x" + std::to_string(tensor.ne[axis]);
  return text;
}

template <class Describe>
std::string listed(const std::vector<const Tensor*>& tensors, const Describe& describe) {
  std::string text;
  for (size_t at = 0; at < tensors.size(); ++at) text += (at == 0 ? "" : ", ") + describe(*tensors[at]);
  return text;
}

opprof_subscope scope_of(const ModelPart& part) {
  const opprof_subscope layer =
      part.layer < 0 ? 0 : opprof_define_subscope(0, ("layer " + std::to_string(part.layer)).c_str());
  return part.block == nullptr ? layer : opprof_define_subscope(layer, part.block);
}

void set_labels_and_scope(const Library& ggml, const std::string& op, const Tensor& result,
                          const std::vector<const Tensor*>& inputs, const NodeContext& context,
                          opprof_work& work) {
  using Detail = LabelBudget::Detail;
  const auto type_of = [&](const Tensor& tensor) { return std::string(ggml.type_name(tensor.type)); };
  const auto name_of = [](const Tensor& tensor) { return std::string(&tensor.name); };
  const auto add = [&](const char* name, const char* value) {
    work.labels = with_label(work.labels, name, value);
  };
  const std::string index = std::to_string(context.index);
  const std::string names = listed(inputs, name_of);
  const std::string types = listed(inputs, type_of) + " -> " + type_of(result);
  const std::string dims = listed(inputs, dims_of) + " -> " + dims_of(result);
  const std::string layer = std::to_string(context.part.layer);

  work.labels = context.configuration.labels;
  add("backend", context.backend);
  add("block", context.part.block);
  work.subscope = scope_of({-1, context.part.block});
  if (context.configuration.is_untimed) return;

  const std::string op_in_layer = std::to_string(work.labels) + ' ' + layer + op;
  const Detail detail =
      LabelBudget::instance().admit(op_in_layer, op_in_layer + index + name_of(result) + names + types, dims);
  if (detail == Detail::kNoLayer) {
    note("There were too many configurations, so the last ones are recorded by op and block alone.");
    return;
  }
  add("layer", context.part.layer < 0 ? nullptr : layer.c_str());
  work.subscope = scope_of(context.part);
  if (detail == Detail::kNoNode) {
    note("There were too many different nodes, so later ones are recorded by op, layer and block alone.");
    return;
  }
  add("index", index.c_str());
  add("node", result.name == '\0' ? ("node_" + index).c_str() : &result.name);
  add("inputs", names.c_str());
  add("types", types.c_str());
  add("dims", detail == Detail::kAll ? dims.c_str() : "various");
}

// As in every other profile: a matmul's sizes, or the largest operand's with the slowest axis first.
void set_shape(const Library& ggml, const Tensor& node, const std::vector<const Tensor*>& inputs, Row& row) {
  if (ggml.is_op(node, "MUL_MAT") || ggml.is_op(node, "MUL_MAT_ID")) {
    const int64_t batch = node.ne[2] * node.ne[3];
    row.dims = {batch, node.ne[1], node.ne[0], node.src[0]->ne[0]};
    if (batch == 1) std::rotate(row.dims.begin(), row.dims.begin() + 1, row.dims.end());
    row.named.rank = batch == 1 ? 3 : 4;
    row.named.is_mnk = 1;
    return;
  }
  const Tensor* largest = &node;
  for (const Tensor* input : inputs) largest = input->elements() > largest->elements() ? input : largest;
  row.named.rank = rank_of(*largest);
  std::reverse_copy(largest->ne.begin(), largest->ne.begin() + row.named.rank, row.dims.begin());
}

}  // namespace

Row row_of(const Library& ggml, Step step, const NodeContext& context) {
  const Tensor& result = *step.last;
  std::string op = ggml.op_desc(step.first);
  if (step.is_fused()) op += std::string("+") + ggml.op_desc(step.last);
  std::vector<const Tensor*> operands = inputs_of(ggml, step);

  Row row{opprof_work_of(opprof_define_library_op("ggml", op.c_str(), nullptr)),
          cost_of(ggml, step),
          {},
          false,
          context.backend};
  int64_t input_bytes = 0;
  for (const Tensor* input : operands) input_bytes += ggml.bytes_of(*input);
  row.reads_inputs_whole = row.cost.bytes_in == input_bytes && !cost_depends_on_data(ggml, *step.first);
  set_labels_and_scope(ggml, op, result, operands, context, row.named);
  set_shape(ggml, result, operands, row);

  operands.push_back(&result);
  row.named.layout =
      std::all_of(operands.begin(), operands.end(), ggml.is_contiguous) ? OPPROF_CONTIGUOUS : OPPROF_STRIDED;
  opprof_dtype* const dtypes = row.named.dtypes;
  size_t count = 0;
  for (const Tensor* operand : operands) {
    const opprof_dtype dtype = opprof_define_dtype(ggml.type_name(operand->type));
    if (count < std::size(row.named.dtypes) && std::count(dtypes, dtypes + count, dtype) == 0)
      dtypes[count++] = dtype;
  }
  return row;
}

}  // namespace opprof::ggml
