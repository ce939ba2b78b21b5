// The loops of copies. NumPy follows the target's strides, and casts as it goes.
#include "adapters/numpy/cache/plans.h"

namespace opprof::numpy::plans {
namespace {

using cache::Walk;

// Planning more would take longer than a sample.
constexpr size_t kMostPieces = 4096;

Plan assign(const Ndarray* target, PyObject* value) {
  const Ndarray* array = plain_array(value);
  if (target == nullptr || (array == nullptr && value != nullptr && !is_scalar(value))) return std::nullopt;
  if (array == nullptr) return plan_of(assignment(operand_of(*target), nullptr));
  const Operand source = operand_of(*array);
  return plan_of(assignment(operand_of(*target), &source));
}

// Where `pieces` of one rank less than the result get their new axis.
std::optional<int> new_axis(const OpCall& call, const Ndarray& piece, const Ndarray& result, size_t pieces) {
  if (PyObject* const named = call.argument("axis")) return axis_in(named, result.rank);
  // `column_stack` puts it last. Where both fit, the two cannot be told apart by their sizes.
  const bool is_first = result.dims[0] == static_cast<int64_t>(pieces);
  const bool may_be_last =
      piece.rank == 1 && call.argument("arrays") == nullptr && result.dims[1] == static_cast<int64_t>(pieces);
  if (is_first == may_be_last) return std::nullopt;
  return is_first ? 0 : 1;
}

// The axis along which a piece is shorter than the result.
int joined_axis(const Ndarray& piece, const Ndarray& result) {
  int axis = 0;
  while (axis + 1 < result.rank && piece.dims[axis] == result.dims[axis]) ++axis;
  return axis;
}

}  // namespace

std::optional<Walk> assignment(const Operand& target, const Operand* source) {
  std::optional<Walk> walk =
      source != nullptr ? Walk::over({{*source, false}, {target, true}}) : Walk::over({{target, true}});
  if (walk) walk->order_loops(cache::Precedence::kWritten);
  return walk;
}

Plan copy(const OpCall& call) {
  const Ndarray* source = plain_array(call.argument(0));
  const Ndarray* result = plain_array(call.result);
  if (source == nullptr || result == nullptr) return std::nullopt;
  return is_view_of(*result, *source) ? cache::Plan() : assign(result, call.argument(0));
}

Plan reshape(const OpCall& call) {
  const Ndarray* source = plain_array(call.argument(0));
  const Ndarray* result = plain_array(call.result);
  if (source == nullptr || result == nullptr) return std::nullopt;
  if (is_view_of(*result, *source)) return cache::Plan();
  bool is_row_major = true;
  call.for_each_argument([&](Role /*role*/, PyObject* value) {
    const bool is_order = PyUnicode_Check(value) || PyBytes_Check(value);
    if (is_order) is_row_major = ascii_of(value) == "C";
  });
  Axes target(*result);
  target.add_ones(source->rank);
  std::optional<Walk> walk = Walk::over({{operand_of(*source), false}, {target.operand(), true}});
  if (!walk || !is_row_major) return std::nullopt;
  int64_t stride = item_bytes(*result->descr);
  for (size_t loop = 0; loop < walk->dims.size(); stride *= walk->dims[loop++])
    walk->lanes[1].strides[loop] = stride;
  return plan_of(std::move(walk));
}

Plan fill(const OpCall& call) {
  return assign(plain_array(call.result != Py_None ? call.result : call.argument(0)),
                call.argument("fill_value"));
}

Plan copyto(const OpCall& call) {
  const PyObject* const mask = call.argument("where");
  return mask == nullptr || mask == Py_True ? assign(plain_array(call.argument(0)), call.argument(1))
                                            : std::nullopt;
}

Plan concatenate(const OpCall& call) {
  PyObject* const pieces = call.argument(0);
  const Ndarray* result = plain_array(call.result);
  if (result == nullptr || result->rank == 0 || pieces == nullptr || !is_sequence(pieces))
    return std::nullopt;
  const Items items(pieces);
  if (items.size() > kMostPieces) return std::nullopt;
  cache::Plan plan;
  int64_t position = 0;
  for (PyObject* item : items) {
    const Ndarray* piece = plain_array(item);
    if (piece == nullptr || piece->rank > result->rank || piece->rank + 1 < result->rank) return std::nullopt;
    const bool is_stacked = piece->rank < result->rank;
    const std::optional<int> axis =
        is_stacked ? new_axis(call, *piece, *result, items.size()) : joined_axis(*piece, *result);
    if (!axis) return std::nullopt;
    Axes place(*result);
    place.move_by(position * result->strides[*axis]);
    place.add_own(*result, 0, *axis);
    if (!is_stacked) place.add(piece->dims[*axis], result->strides[*axis]);
    place.add_own(*result, *axis + 1, result->rank);
    position += is_stacked ? 1 : piece->dims[*axis];
    const Operand source = operand_of(*piece);
    std::optional<Walk> walk = assignment(place.operand(), &source);
    if (!walk) return std::nullopt;
    plan.add(std::move(*walk));
  }
  return plan;
}

}  // namespace opprof::numpy::plans
