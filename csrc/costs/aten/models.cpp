#include "costs/aten/models.h"

#include <deque>
#include <map>
#include <sstream>
#include <string>

namespace opprof::aten {
namespace {

class Catalog {
 public:
  Catalog() {
    for (const Family& family : elementwise_families()) add(family, OPPROF_ATEN_ELEMENTWISE);
    for (const Family& family : reduction_families()) add(family, OPPROF_ATEN_REDUCTION);
    for (const auto list :
         {movement_families, product_families, layer_families, packed_families, recurrent_families}) {
      for (const Family& family : list()) {
        add(family, family.formula == moves_nothing ? OPPROF_ATEN_NO_WORK : OPPROF_ATEN_OTHER_WORK);
      }
    }
  }

  const Model* find(std::string_view name) const {
    const auto found = models_.find(name);
    return found == models_.end() ? nullptr : &found->second;
  }

 private:
  void add(const Family& listed, opprof_aten_work work) {
    const Family& family = families_.emplace_back(listed);
    std::istringstream names(family.names);
    for (std::string name; names >> name;) {
      if (name.find("::") != std::string::npos) {
        models_[name] = {&family, work, false, false};
        continue;
      }
      const bool is_operator = name.rfind("__", 0) == 0;
      models_["aten::" + name] = {&family, work, false, false};
      models_["aten::" + (is_operator ? "__i" + name.substr(2) : name + "_")] = {&family, work, true, false};
      models_["aten::_foreach_" + name] = {&family, OPPROF_ATEN_OTHER_WORK, false, true};
      models_["aten::_foreach_" + name + "_"] = {&family, OPPROF_ATEN_OTHER_WORK, true, true};
    }
  }

  std::deque<Family> families_;
  std::map<std::string, Model, std::less<>> models_;
};

Value item_of(const Value& value, uint32_t at) {
  if (value.kind != OPPROF_ATEN_TENSORS) return value;
  if (at >= value.count) throw Unfit();
  return {OPPROF_ATEN_TENSOR, 1, value.tensors + at, nullptr, 0};
}

void tally_each(const Model& model, Tally& whole) {
  if (whole[0].kind != OPPROF_ATEN_TENSORS && whole[1].kind != OPPROF_ATEN_TENSORS) throw Unfit();
  const opprof_aten_call& call = whole.call();
  const uint32_t places = whole[whole[0].kind == OPPROF_ATEN_TENSORS ? 0 : 1].count;
  std::array<Value, 6> arguments{};
  const size_t count = std::min(whole.count(), arguments.size());
  for (uint32_t place = 0; place < places; ++place) {
    for (size_t at = 0; at < count; ++at) arguments[at] = item_of(whole[at], place);
    const Value result = call.result_count > 0 ? item_of(call.results[0], place) : Value{};
    const size_t results = std::min<size_t>(call.result_count, 1);
    const opprof_aten_call one{arguments.data(), count, results > 0 ? &result : nullptr, results};
    Tally part(one, model.is_in_place);
    model.family->formula(part, *model.family);
    whole.read_bytes(part.bytes_in());
    whole.write_bytes(part.bytes_out());
    whole.compute(part.flops());
  }
  whole.takes_any_order = true;
}

// Nothing is known of what an op does with its operands unless it makes a new tensor from them.
void tally_operands(Tally& tally) {
  const opprof_aten_call& call = tally.call();
  bool makes_a_tensor = false;
  for_each_tensor(call.results, call.result_count, [&](const Tensor& result) {
    bool is_new = true;
    for_each_tensor(call.arguments, call.argument_count, [&](const Tensor& argument) {
      is_new = is_new && !extent_of(operand_of(argument)).meets(extent_of(operand_of(result)));
    });
    makes_a_tensor = makes_a_tensor || is_new;
  });
  tally.read_arguments(0, tally.count());
  tally.write_results(kUnknown);
  tally.compute(kUnknown);
  if (makes_a_tensor) return;
  tally.read_bytes(kUnknown);
  tally.write_bytes(kUnknown);
}

bool differ_in_order(const Tensor& left, const Tensor& right) {
  if (left.rank != right.rank || !std::equal(left.dims, left.dims + left.rank, right.dims)) return false;
  for (int axis = 0; axis < left.rank; ++axis) {
    const bool steps_alike = left.strides[axis] / left.item_bytes == right.strides[axis] / right.item_bytes;
    if (left.dims[axis] > 1 && !steps_alike) return true;
  }
  return false;
}

void describe_operands(const Tally& tally, opprof_aten_cost& cost) {
  const opprof_aten_call& call = tally.call();
  const auto for_each_operand = [&call](const auto& visit) {
    for_each_tensor(call.arguments, call.argument_count, visit);
    for_each_tensor(call.results, call.result_count, visit);
  };
  const Tensor* largest = nullptr;
  const Tensor* permuted = nullptr;
  cost.is_strided = false;
  for_each_operand([&](const Tensor& tensor) {
    if (largest == nullptr || tensor.elements > largest->elements) largest = &tensor;
    if (!tensor.is_contiguous) permuted = &tensor;
    cost.is_strided = cost.is_strided || !tensor.is_dense;
  });
  if (permuted != nullptr && !tally.takes_any_order) {
    for_each_operand([&](const Tensor& tensor) {
      cost.is_strided = cost.is_strided || differ_in_order(*permuted, tensor);
    });
  }
  cost.dims = largest != nullptr ? largest->dims : nullptr;
  cost.rank = largest != nullptr ? largest->rank : -1;
}

int64_t whole_or_unknown(double figure) {
  return figure >= 0 && figure < 0x1p62 ? static_cast<int64_t>(figure) : -1;
}

}  // namespace

const Model* find_model(std::string_view name) {
  // Never destroyed: other threads may run ops while the process exits.
  static const Catalog& catalog = *new Catalog;
  return catalog.find(name);
}

void estimate(const Model* model, const opprof_aten_call& call, opprof_aten_cost& cost) {
  Tally tally(call, model != nullptr && model->is_in_place);
  try {
    if (model == nullptr) {
      tally_operands(tally);
    } else if (model->is_foreach) {
      tally_each(*model, tally);
    } else {
      model->family->formula(tally, *model->family);
    }
  } catch (const Unfit&) {
    tally.shape_rank = 0;
    tally.read_bytes(kUnknown);
    tally.write_bytes(kUnknown);
    tally.compute(kUnknown);
  }
  cost.bytes_in = whole_or_unknown(tally.bytes_in());
  cost.bytes_out = whole_or_unknown(tally.bytes_out());
  cost.flops = tally.flops() >= 0 && tally.flops() < 1e30 ? tally.flops() : -1;
  describe_operands(tally, cost);
  const auto* const shape_end = tally.shape.cbegin() + tally.shape_rank;
  const bool has_shape = tally.shape_rank > 0 &&
                         std::all_of(tally.shape.cbegin(), shape_end, [](double size) { return size >= 0; });
  cost.shape_kind = has_shape ? tally.shape_kind : OPPROF_SHAPE_PLAIN;
  if (!has_shape) return;
  std::transform(tally.shape.cbegin(), shape_end, cost.sizes, whole_or_unknown);
  cost.rank = static_cast<int32_t>(tally.shape_rank);
  cost.dims = cost.sizes;
}

}  // namespace opprof::aten
