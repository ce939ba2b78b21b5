// The loops of ufuncs and their methods.
#include <algorithm>

#include "adapters/numpy/cache/plans.h"

namespace opprof::numpy::plans {
namespace {

using cache::Access;
using cache::Precedence;
using cache::Walk;

bool is_given(const PyObject* value) { return value != nullptr && value != np.no_value && value != Py_None; }

bool has_mask(const OpCall& call) {
  const PyObject* const mask = call.argument("where");
  return is_given(mask) && mask != Py_True;
}

// The type that the inner loop takes. It is a guess from the operands: only buffers depend on it.
const Descr* loop_type(const std::vector<const Ndarray*>& inputs, const Descr* result) {
  if (inputs.empty()) return result;
  const auto standing = [](const Ndarray* array) {
    return std::pair(std::string_view("buifc").find(array->descr->kind), item_bytes(*array->descr));
  };
  const Descr& widest =
      *(*std::max_element(inputs.begin(), inputs.end(), [&](const Ndarray* left, const Ndarray* right) {
         return standing(left) < standing(right);
       }))->descr;
  // A comparison, or the magnitude of a complex number, narrows inside the loop.
  return result->kind == 'b' || (widest.kind == 'c' && result->kind != 'c') ? &widest : result;
}

void note_cast(cache::Lane& lane, const Ndarray& array, const Descr& in_loop) {
  const bool differs = array.descr->kind != in_loop.kind || item_bytes(*array.descr) != item_bytes(in_loop);
  if (differs && is_plain_number(in_loop) && operand_of(array).elements() > 1)
    lane.buffer_item_bytes = item_bytes(in_loop);
}

// `operands` begins with those of `inputs`. The first `uncast` of them keep their type.
Plan elementwise(const std::vector<Access>& operands, const std::vector<const Ndarray*>& inputs,
                 const Descr& result, size_t uncast = 0) {
  std::optional<Walk> walk = Walk::over(operands);
  if (!walk) return std::nullopt;
  const Descr& in_loop = *loop_type(inputs, &result);
  for (size_t at = uncast; at < inputs.size(); ++at) note_cast(walk->lanes[at], *inputs[at], in_loop);
  walk->order_loops(Precedence::kUnanimous);
  choose_buffers(*walk);
  return cache::Plan(std::move(*walk));
}

// Bit n is set if axis n is reduced.
std::optional<uint64_t> reduced_axes(const OpCall& call, const Ndarray& input, int64_t results) {
  if (results == 1) return UINT64_MAX;
  PyObject* const axes = call.argument("axis");
  if (!is_given(axes)) return 1;
  uint64_t reduced = 0;
  for (PyObject* item : Items::of_tuple_or_one(axes)) {
    const std::optional<int> axis = axis_in(item, input.rank);
    if (!axis) return std::nullopt;
    reduced |= uint64_t{1} << static_cast<unsigned>(*axis);
  }
  return reduced;
}

// 0 for what is neither an array nor one of NumPy's scalars.
char kind_of(PyObject* value) {
  if (const Ndarray* array = plain_array(value)) return array->descr->kind;
  const ScalarType* scalar = scalar_type_of(value);
  return scalar != nullptr ? scalar->kind : '\0';
}

// A result that is no array was one until the call's end.
Operand scalar_result(const OpCall& call) {
  return {reinterpret_cast<uintptr_t>(call.result) + sizeof(PyObject),
          nullptr,
          nullptr,
          number_bytes(call.result),
          0,
          true};
}

}  // namespace

Plan ufunc(const OpCall& call) {
  std::vector<Access> operands;
  std::vector<const Ndarray*> inputs;
  bool is_plain = !has_mask(call);
  call.for_each_argument([&](Role role, PyObject* value) {
    if (role != Role::kIn || !is_given(value) || is_scalar(value)) return;
    const Ndarray* array = plain_array(value);
    is_plain = is_plain && array != nullptr;
    if (array == nullptr) return;
    inputs.push_back(array);
    operands.push_back({operand_of(*array), false});
  });
  const Ndarray* result = nullptr;
  for (PyObject* output : Items::of_tuple_or_one(call.result)) {
    const Ndarray* array = plain_array(output);
    if (array == nullptr) return std::nullopt;
    operands.push_back({operand_of(*array), true});
    if (result == nullptr) result = array;
  }
  // With only a condition, `where` is `nonzero`.
  const bool is_where = call.argument("condition") != nullptr;
  if (!is_plain || result == nullptr || (is_where && PyTuple_Check(call.result))) return std::nullopt;
  return elementwise(operands, inputs, *result->descr, is_where ? 1 : 0);
}

Plan outer(const OpCall& call) {
  const Ndarray* left = plain_array(call.argument(0));
  const Ndarray* right = plain_array(call.argument(1));
  const Ndarray* result = plain_array(call.result);
  if (left == nullptr || right == nullptr || result == nullptr || has_mask(call)) return std::nullopt;
  // The function flattens its operands, and the method does not.
  if (left->rank + right->rank != result->rank) return std::nullopt;
  Axes column(*left);
  column.add_own(*left, 0, left->rank);
  column.add_ones(right->rank);
  return elementwise({{column.operand(), false}, {operand_of(*right), false}, {operand_of(*result), true}},
                     {left, right}, *result->descr);
}

Plan reduction(const OpCall& call) {
  const Ndarray* input = plain_array(call.argument(0));
  const Ndarray* result = plain_array(call.result);
  if (input == nullptr || (result == nullptr && !is_scalar(call.result)) || has_mask(call))
    return std::nullopt;
  const char result_kind = kind_of(call.result);
  // `any` and `all` stop at the first element that settles the answer.
  if (result_kind == 'b' || result_kind == '\0') return std::nullopt;
  const auto reduced = reduced_axes(call, *input, result != nullptr ? operand_of(*result).elements() : 1);
  if (!reduced) return std::nullopt;

  std::optional<Axes> kept;
  if (result != nullptr) {
    kept.emplace(*result);
    for (int axis = 0, own = 0; axis < input->rank; ++axis) {
      const bool is_reduced = ((*reduced >> static_cast<unsigned>(axis)) & 1U) != 0;
      if (!is_reduced && own >= result->rank) return std::nullopt;
      is_reduced ? kept->add(1) : kept->add_own(*result, own, own + 1);
      if (!is_reduced || result->rank == input->rank) ++own;
    }
  }
  const Operand output = kept ? kept->operand() : scalar_result(call);
  std::optional<Walk> walk = Walk::over({{operand_of(*input), false}, {output, true}});
  if (!walk) return std::nullopt;
  if (result_kind != input->descr->kind || output.item_bytes != item_bytes(*input->descr)) {
    walk->lanes[0].buffer_item_bytes = output.item_bytes;
  }
  walk->order_loops(Precedence::kUnanimous);
  choose_buffers(*walk);
  return cache::Plan(std::move(*walk));
}

// One line of the array at a time, whatever its stride.
Plan accumulation(const OpCall& call) {
  const Ndarray* input = plain_array(call.argument(0));
  const Ndarray* result = plain_array(call.result);
  // For another type the input is first converted whole, and with no axis it is flattened.
  if (input == nullptr || result == nullptr || input->descr != result->descr) return std::nullopt;
  PyObject* const named = call.argument("axis");
  Operand source = operand_of(*input);
  if (result->rank != input->rank) {
    if ((input->flags & Ndarray::kRowMajor) == 0) return std::nullopt;
    source = {source.address, result->dims, &source.item_bytes, source.item_bytes, 1, true};
  }
  const std::optional<int> axis = is_given(named) ? axis_in(named, result->rank) : 0;
  std::optional<Walk> walk = Walk::over({{source, false}, {operand_of(*result), true}});
  if (!walk || !axis || result->rank == 0) return std::nullopt;
  walk->make_innermost(static_cast<size_t>(result->rank - 1 - *axis));
  walk->order_loops(Precedence::kUnanimous, 1);
  return cache::Plan(std::move(*walk));
}

// Any other axis or layout is first copied, to memory that is gone by now.
Plan search(const OpCall& call) {
  const Ndarray* input = plain_array(call.argument(0));
  if (input == nullptr || input->descr->kind == 'b' || (input->flags & Ndarray::kRowMajor) == 0)
    return std::nullopt;
  PyObject* const axis = call.argument("axis");
  if (is_given(axis) && axis_in(axis, input->rank) != input->rank - 1) return std::nullopt;
  Plan plan = reduction(call);
  if (plan) {
    // The result holds positions, so its type is no sign of a cast.
    plan->walks[0].lanes[0].buffer_item_bytes.reset();
    plan->walks[0].buffer_steps = 0;
  }
  return plan;
}

}  // namespace opprof::numpy::plans
