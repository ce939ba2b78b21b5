#include "loops.h"

#include <bitset>

namespace opprof::pytorch {
namespace {

using Tensor = opprof_aten_tensor;

// From this size on, ATen copies a transposed matrix block by block.
constexpr int64_t kBlockedCopyElements = int64_t{60} * 60;

const Tensor* tensor_in(const opprof_aten_value& value) {
  return value.kind == OPPROF_ATEN_TENSOR ? value.tensors : nullptr;
}

bool have_like_items(const Tensor& left, const Tensor& right) {
  return left.items == right.items && left.item_bytes == right.item_bytes;
}

bool is_copied_in_blocks(const Tensor& source, const Tensor& target) {
  return target.is_contiguous && target.elements >= kBlockedCopyElements && source.rank == 2 &&
         source.is_dense && !source.is_contiguous && source.elements == target.elements &&
         have_like_items(source, target);
}

int axis_of(const Tensor& tensor, int64_t number) {
  return static_cast<int>(number < 0 ? number + std::max(tensor.rank, 1) : number);
}

std::bitset<kMostAxes> reduced_axes(const OpSpec& spec, const opprof_aten_call& call, const Tensor& input) {
  std::bitset<kMostAxes> axes;
  const opprof_aten_value named = spec.axis_at ? call.arguments[*spec.axis_at] : opprof_aten_value{};
  const auto mark = [&](int64_t number) { axes.set(static_cast<size_t>(axis_of(input, number))); };
  if (named.kind == OPPROF_ATEN_INT) mark(static_cast<int64_t>(named.number));
  if (named.kind == OPPROF_ATEN_INTS) std::ranges::for_each(std::span(named.ints, named.count), mark);
  return axes.none() ? axes.set() : axes;
}

}  // namespace

const opprof_loops* Loops::of(const OpSpec& spec, const Operands& operands, const opprof_work& work) {
  if (operands.form() != Form::kPlain || operands.gpu()) return nullptr;
  operands_.clear();
  loops_ = {};
  // A view, or a `to` with nothing to do.
  if (work.bytes_in == 0 && work.bytes_out == 0) return &loops_;
  const opprof_aten_call& call = operands.call();
  const Tensor* const result = call.result_count == 1 ? tensor_in(call.results[0]) : nullptr;
  // These keys make PyTorch work on a copy.
  const bool is_lazy =
      operands.keys().has(c10::DispatchKey::Conjugate) || operands.keys().has(c10::DispatchKey::Negative);
  if (result == nullptr || is_lazy) return nullptr;
  bool is_modelled = true;
  switch (spec.walk) {
    case Walk::kElementwise: is_modelled = add_elementwise(spec, call, *result); break;
    case Walk::kFill: add(*result, true); break;
    case Walk::kCopy: is_modelled = add_copy(spec, call, *result); break;
    case Walk::kReduction: is_modelled = add_reduction(spec, call, *result); break;
    case Walk::kGather: is_modelled = add_gather(spec, call, *result); break;
    case Walk::kUnknown: return nullptr;
  }
  loops_.operands = operands_.data();
  loops_.operand_count = operands_.size();
  return is_modelled ? &loops_ : nullptr;
}

// On the CPU an operand of another dtype is first copied whole, to an address that is not seen.
bool Loops::add_elementwise(const OpSpec& spec, const opprof_aten_call& call, const Tensor& result) {
  const bool is_comparison = result.items == OPPROF_ATEN_BOOLS;
  const Tensor* common = is_comparison ? nullptr : &result;
  bool has_fraction = false;
  for (size_t at = 0; at < spec.inputs; ++at) {
    has_fraction = has_fraction || call.arguments[at].kind == OPPROF_ATEN_FLOAT;
    const Tensor* const input = tensor_in(call.arguments[at]);
    if (input == nullptr) continue;
    add(*input, false);
    if (input->rank == 0 || at == spec.mask_at) continue;
    if (common == nullptr) common = input;
    if (!have_like_items(*input, *common)) return false;
  }
  add(result, true);
  return !(is_comparison && has_fraction && common != nullptr && common->items < OPPROF_ATEN_FLOATS);
}

bool Loops::add_copy(const OpSpec& spec, const opprof_aten_call& call, const Tensor& result) {
  const Tensor* const source = tensor_in(call.arguments[spec.written.empty() ? 0 : 1]);
  if (source != nullptr && is_copied_in_blocks(*source, result)) return false;
  if (source != nullptr) add(*source, false);
  add(result, true);
  return true;
}

bool Loops::add_reduction(const OpSpec& spec, const opprof_aten_call& call, const Tensor& result) {
  const Tensor* const input = tensor_in(call.arguments[0]);
  // `max` of two tensors is one pass over both.
  if (spec.inputs > 1 && tensor_in(call.arguments[1]) != nullptr) return add_elementwise(spec, call, result);
  // Narrow floats may be widened first.
  if (input == nullptr || !have_like_items(*input, result) || input->item_bytes < 4) return false;
  const std::bitset<kMostAxes> is_reduced = reduced_axes(spec, call, *input);
  const auto rank = static_cast<size_t>(input->rank);
  reduced_dims_.assign(rank, 1);
  reduced_strides_.assign(rank, 0);
  int kept = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (is_reduced[axis]) continue;
    if (kept == result.rank) return false;
    reduced_dims_[axis] = input->dims[axis];
    reduced_strides_[axis] = result.strides[result.rank == input->rank ? static_cast<int>(axis) : kept++];
  }
  Tensor with_all_axes = result;
  with_all_axes.dims = reduced_dims_.data();
  with_all_axes.strides = reduced_strides_.data();
  with_all_axes.rank = input->rank;
  add(*input, false);
  add(with_all_axes, true);
  return true;
}

bool Loops::add_gather(const OpSpec& spec, const opprof_aten_call& call, const Tensor& result) {
  const Tensor* const source = tensor_in(call.arguments[0]);
  const Tensor* const indices = tensor_in(call.arguments[indices_at(spec)]);
  if (source == nullptr || indices == nullptr || source->rank == 0) return false;
  loops_.kind = OPPROF_LOOPS_GATHER;
  loops_.axis =
      spec.axis_at ? axis_of(*source, static_cast<int64_t>(call.arguments[*spec.axis_at].number)) : 0;
  add(*source, false);
  add(*indices, false);
  add(result, true);
  return result.rank == source->rank - 1 + indices->rank;
}

void Loops::add(const Tensor& tensor, bool is_written) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const address = reinterpret_cast<const void*>(tensor.address);
  operands_.push_back(
      {address, tensor.dims, tensor.strides, tensor.rank, tensor.item_bytes, is_written ? 1 : 0});
}

}  // namespace opprof::pytorch
