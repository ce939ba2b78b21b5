// The loops of gathers and scatters, through the program's own indices.
#include <algorithm>

#include "adapters/arrays/costs/selection.h"
#include "adapters/numpy/cache/plans.h"

namespace opprof::numpy::plans {
namespace {

using cache::Access;
using cache::Walk;

// An array of integers, and the axis that it indexes.
struct Indexer {
  const Ndarray* indices;
  int axis;
};

const Ndarray* integer_array(PyObject* value) {
  const Ndarray* array = plain_array(value);
  if (array == nullptr || (array->descr->kind != 'i' && array->descr->kind != 'u')) return nullptr;
  return is_swapped(*array->descr) ? nullptr : array;
}

// `place` has the axes of the selection, with length 1 for those of the indices. `later_axes` follow those.
// `other` is what is gathered into or scattered from; null for a number.
std::optional<Walk> indexed_walk(const Ndarray& array, const Axes& place,
                                 const std::vector<Indexer>& indexers, int later_axes, const Ndarray* other,
                                 bool is_scatter) {
  std::vector<Axes> indices;
  std::vector<Access> operands;
  indices.reserve(indexers.size());
  for (const Indexer& indexer : indexers) {
    Axes& axes = indices.emplace_back(*indexer.indices);
    axes.add_own(*indexer.indices, 0, indexer.indices->rank);
    axes.add_ones(later_axes);
    operands.push_back({axes.operand(), false});
  }
  if (is_scatter && other != nullptr) operands.push_back({operand_of(*other), false});
  const size_t indexed = operands.size();
  operands.push_back({place.operand(), is_scatter});
  if (!is_scatter) operands.push_back({operand_of(*other), true});
  std::optional<Walk> walk = Walk::over(operands);
  for (size_t at = 0; walk && at < indexers.size(); ++at) {
    const auto [integers, axis] = indexers[at];
    walk->lanes[indexed].lookups.push_back(
        {at, array.strides[axis], array.dims[axis], integers->descr->kind == 'i'});
  }
  return walk;
}

// A subscript first goes through its indices, or its mask, on their own.
void add_check(cache::Plan& plan, const Ndarray& indices) {
  if (std::optional<Walk> walk = Walk::over({{operand_of(indices), false}})) {
    walk->order_loops(cache::Precedence::kUnanimous);
    plan.add_uncounted(std::move(*walk));
  }
}

Plan indexed_plan(std::optional<Walk> walk, const std::vector<Indexer>& checked) {
  if (!walk) return std::nullopt;
  cache::Plan plan;
  for (const Indexer& indexer : checked) add_check(plan, *indexer.indices);
  walk->order_loops(cache::Precedence::kUnanimous);
  plan.add(std::move(*walk));
  return plan;
}

// With a mask over the leading axes as the whole index.
Plan masked(const Ndarray& array, const Ndarray& mask, int64_t selected, const Ndarray* other,
            bool is_scatter) {
  Axes spread(mask);
  spread.add_own(mask, 0, mask.rank);
  spread.add_ones(array.rank - mask.rank);
  std::optional<Walk> walk = Walk::over({{spread.operand(), false}, {operand_of(array), is_scatter}});
  if (!walk) return std::nullopt;
  walk->is_masked = true;
  const bool is_packed = other != nullptr && (!is_scatter || operand_of(*other).elements() > 1);
  if (is_packed) {
    if (operand_of(*other).elements() != selected || (other->flags & Ndarray::kRowMajor) == 0)
      return std::nullopt;
    cache::Lane& lane = walk->lanes.emplace_back();
    lane.address = reinterpret_cast<uintptr_t>(other->data);
    lane.item_bytes = item_bytes(*other->descr);
    lane.strides.assign(walk->dims.size(), 0);
    lane.is_packed = true;
  }
  cache::Plan plan;
  add_check(plan, mask);
  plan.add_uncounted(std::move(*walk));
  plan.accesses = operand_of(mask).elements() + ((is_packed ? 2 : 1) * selected);
  return plan;
}

// An index, sorted into the axes that it keeps and the arrays that gather the others.
struct Subscript {
  std::vector<std::pair<int64_t, int64_t>> kept;  // length and stride
  std::vector<Indexer> indexers;
  size_t kept_before = 0;  // in the selection, before the axes of the indices
};

std::optional<Subscript> read_subscript(PyObject* index, const Operand& region) {
  const Items items = Items::of_tuple_or_one(index);
  const auto takes_axis = [](PyObject* item) { return item != Py_None && item != Py_Ellipsis; };
  const auto spare_axes =
      region.rank - static_cast<int>(std::count_if(items.begin(), items.end(), takes_axis));
  Subscript found;
  int axis = 0;
  const auto keep = [&](int count) {
    for (; count > 0; --count, ++axis) found.kept.emplace_back(region.dims[axis], region.strides[axis]);
  };
  // Integers count as indices here. Those that are not all next to each other put their axes first.
  int groups = 0;
  bool is_in_group = false;
  for (PyObject* item : items) {
    const bool is_index = takes_axis(item) && !PySlice_Check(item);
    if (is_index && !is_in_group) found.kept_before = ++groups == 1 ? found.kept.size() : 0;
    is_in_group = is_index;
    if (item == Py_None) {
      found.kept.emplace_back(1, 0);
    } else if (!is_index) {
      keep(item == Py_Ellipsis ? spare_axes : 1);
    } else if (integer_of(item)) {
      ++axis;
    } else if (const Ndarray* indices = integer_array(item)) {
      found.indexers.push_back({indices, axis++});
    } else {
      return std::nullopt;
    }
  }
  keep(region.rank - axis);
  return found;
}

Plan subscript(const Ndarray& array, PyObject* index, const Ndarray* other, bool is_scatter) {
  const Selection selection(operand_of(array), index);
  if (!selection.is_known()) return std::nullopt;
  if (const Ndarray* mask = plain_array(index);
      mask != nullptr && mask->descr->kind == 'b' && mask->rank > 0) {
    return masked(array, *mask, selection.elements(), other, is_scatter);
  }
  const Operand region = selection.region();
  const std::optional<Subscript> parts = read_subscript(index, region);
  if (!parts) return std::nullopt;
  int index_rank = 0;
  for (const Indexer& indexer : parts->indexers) index_rank = std::max(index_rank, indexer.indices->rank);
  Axes place(array);
  place.move_by(static_cast<int64_t>(region.address - reinterpret_cast<uintptr_t>(array.data)));
  for (size_t at = 0; at <= parts->kept.size(); ++at) {
    if (at == parts->kept_before) place.add_ones(index_rank);
    if (at < parts->kept.size()) place.add(parts->kept[at].first, parts->kept[at].second);
  }
  if (!parts->indexers.empty()) {
    const auto later_axes = static_cast<int>(parts->kept.size() - parts->kept_before);
    // A gather from a vector checks each index as it comes to it.
    const bool checks_first = is_scatter || array.rank > 1 || !parts->kept.empty();
    return indexed_plan(indexed_walk(array, place, parts->indexers, later_axes, other, is_scatter),
                        checks_first ? parts->indexers : std::vector<Indexer>());
  }

  const Operand source = other != nullptr ? operand_of(*other) : Operand{};
  std::optional<Walk> walk = assignment(place.operand(), other != nullptr ? &source : nullptr);
  if (!walk) return std::nullopt;
  // After `a[i:j] += b` Python assigns the view to itself, and NumPy sees that there is nothing to do.
  const bool is_itself = other != nullptr && other->descr == array.descr &&
                         source.address == region.address && walk->lanes[0].strides == walk->lanes[1].strides;
  return is_itself ? cache::Plan() : cache::Plan(std::move(*walk));
}

}  // namespace

Plan getitem(const OpCall& call) {
  const Ndarray* array = plain_array(call.invocation.self);
  const Ndarray* result = plain_array(call.result);
  if (array == nullptr || (result == nullptr && !is_scalar(call.result))) return std::nullopt;
  // One element is one access, whichever way it goes.
  if (result == nullptr) {
    PyObject* const index = call.invocation.args[0];
    return Selection(operand_of(*array), index).is_basic() ? subscript(*array, index, nullptr, true)
                                                           : std::nullopt;
  }
  if (operand_of(*result).elements() == 0 || is_view_of(*result, *array)) return cache::Plan();
  return subscript(*array, call.invocation.args[0], result, false);
}

Plan setitem(const OpCall& call) {
  const Ndarray* array = plain_array(call.invocation.self);
  PyObject* const value = call.invocation.args[1];
  if (array == nullptr || (plain_array(value) == nullptr && !is_scalar(value))) return std::nullopt;
  return subscript(*array, call.invocation.args[0], plain_array(value), true);
}

// It fills its result in order. An array that is not contiguous is first copied, to memory that is gone by
// now.
Plan take(const OpCall& call) {
  const Ndarray* array = plain_array(call.argument(0));
  const Ndarray* indices = integer_array(call.argument(1));
  const Ndarray* result = plain_array(call.result);
  if (array == nullptr || indices == nullptr || result == nullptr || (array->flags & Ndarray::kRowMajor) == 0)
    return std::nullopt;
  PyObject* const mode = call.argument("mode");
  if (mode != nullptr && (!PyUnicode_Check(mode) || PyUnicode_CompareWithASCIIString(mode, "raise") != 0))
    return std::nullopt;

  Ndarray source = *array;
  int64_t flat_length = operand_of(*array).elements();
  int64_t flat_stride = item_bytes(*array->descr);
  std::optional<int> axis = 0;
  if (PyObject* const named = call.argument("axis")) {
    axis = axis_in(named, array->rank);
  } else {
    source.rank = 1;
    source.dims = &flat_length;
    source.strides = &flat_stride;
  }
  if (!axis) return std::nullopt;
  Axes place(source);
  place.add_own(source, 0, *axis);
  place.add_ones(indices->rank);
  place.add_own(source, *axis + 1, source.rank);
  return plan_of(indexed_walk(source, place, {{indices, *axis}}, source.rank - 1 - *axis, result, false));
}

Plan take_along_axis(const OpCall& call) {
  const Ndarray* array = plain_array(call.argument(0));
  const Ndarray* indices = integer_array(call.argument(1));
  const Ndarray* result = plain_array(call.result);
  if (array == nullptr || indices == nullptr || result == nullptr || array->rank != indices->rank)
    return std::nullopt;
  PyObject* const named = call.argument(2) != nullptr ? call.argument(2) : call.argument("axis");
  const std::optional<int> axis = named != nullptr ? axis_in(named, array->rank) : array->rank - 1;
  if (!axis || *axis < 0) return std::nullopt;
  Axes place(*array);
  place.add_own(*array, 0, *axis);
  place.add_ones(1);
  place.add_own(*array, *axis + 1, array->rank);
  const std::vector<Indexer> indexers{{indices, *axis}};
  return indexed_plan(indexed_walk(*array, place, indexers, 0, result, false), indexers);
}

}  // namespace opprof::numpy::plans
