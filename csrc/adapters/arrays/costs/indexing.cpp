// Ops that touch only the elements that an index names.
#include <algorithm>

#include "adapters/arrays/costs/models.h"
#include "adapters/arrays/costs/selection.h"

namespace opprof::arrays::models {
namespace {

// Reads the arrays and lists in an index. False if it has none.
bool read_index(PyObject* index, Tally& tally) {
  bool is_advanced = false;
  for (PyObject* item : Items::of_tuple_or_one(index)) {
    if (PyLong_CheckExact(item) || PySlice_Check(item)) continue;
    if (as_array(item) || is_sequence(item)) {
      tally.read(item);
      is_advanced = true;
    }
  }
  return is_advanced;
}

// A mask that the op has just overwritten no longer tells what it selected.
bool mask_lies_in(PyObject* index, const Array& target) {
  const Items items = Items::of_tuple_or_one(index);
  return std::any_of(items.begin(), items.end(), [&](PyObject* item) {
    const auto mask = as_array(item);
    return mask && mask->descr->kind == 'b' && extent_of(*mask).meets(extent_of(target));
  });
}

// After `a[i:j] += b` Python assigns the view to itself, and NumPy sees that there is nothing to do.
bool is_same_memory(const Operand& region, const Array& target, PyObject* value) {
  const auto array = as_array(value);
  if (!array || array->descr != target.descr) return false;
  const Operand& source = *array;
  if (source.address != region.address || source.elements() != region.elements()) return false;
  int axis = 0;
  for (int source_axis = 0; source_axis < source.rank; ++source_axis) {
    if (source.dims[source_axis] == 1) continue;
    while (axis < region.rank && region.dims[axis] == 1) ++axis;
    if (axis == region.rank || region.strides[axis] != source.strides[source_axis]) return false;
    ++axis;
  }
  return true;
}

// Notes the target of a scatter, and gives the bytes that `selection` names in it. Negative if not known.
int64_t scattered_bytes(const Array& target, PyObject* index, const Selection& selection, Tally& tally) {
  tally.note(target);
  read_index(index, tally);
  if (!selection.is_known() || selection.has_mask()) tally.depend_on_values();
  if (!selection.is_known() || mask_lies_in(index, target)) {
    tally.set_bytes_unknown();
    return Cost::kUnknown;
  }
  if (!selection.is_basic()) tally.note_order(target);
  return selection.elements() * target.item_bytes;
}

// Reads `bytes_from(dims)` of each source, and the other inputs whole.
template <class BytesFrom>
void read_sources(const OpCall& call, Tally& tally, const BytesFrom& bytes_from) {
  call.for_each_argument([&](Role role, PyObject* value) {
    if (role != Role::kSource || value == Py_None) return;
    if (const auto array = as_array(value)) {
      tally.note(*array);
      tally.note_order(*array);
    }
    const Dims source(value);
    if (!source.is_known()) tally.set_reads_unknown();
    if (source.rank() > 0) tally.read_bytes(bytes_from(source));
  });
  tally.read_inputs(call);
  tally.write_outputs(call);
}

// What `reduceat` takes along its axis.
struct Segments {
  int64_t covered;  // from the least index to the end, in whatever order the indices come
  int64_t visited;
};

std::optional<Segments> segments_of(PyObject* indices, int64_t length) {
  const Dims dims(indices);
  if (!dims.is_known() || dims.rank() != 1) return std::nullopt;
  Segments segments{0, 0};
  int64_t end = length;
  for (int64_t at = dims[0] - 1; at >= 0; --at) {
    const std::optional<int64_t> start = integer_in(indices, at);
    if (!start || *start < 0 || *start >= length) return std::nullopt;
    segments.covered = std::max(segments.covered, length - *start);
    segments.visited += std::max<int64_t>(1, end - *start);
    end = *start;
  }
  return segments;
}

}  // namespace

void getitem(const OpCall& call, Tally& tally) {
  const Array array = *as_array(call.invocation.self);
  const int64_t element_bytes = array.item_bytes;
  tally.note(array);
  tally.note_order(array);
  tally.set_flops(0);
  const bool is_advanced = read_index(call.invocation.args[0], tally);

  const auto result = as_array(call.result);
  const bool holds_objects = array.descr->type_number == kObjectTypeNumber;
  if (result && extent_of(*result).meets(extent_of(array))) return;
  // An element of an object array may itself be an array.
  const bool is_one_element = !result || (holds_objects && !is_advanced && result->descr != array.descr);
  const int64_t bytes = is_one_element ? element_bytes : result->elements() * element_bytes;
  tally.read_bytes(bytes);
  tally.write_bytes(bytes);
}

void setitem(const OpCall& call, Tally& tally) {
  const Array target = *as_array(call.invocation.self);
  PyObject* const index = call.invocation.args[0];
  PyObject* const value = call.invocation.args[1];
  tally.set_flops(0);
  const Selection selection(target, index);
  const int64_t bytes = scattered_bytes(target, index, selection, tally);
  if (const auto source = as_array(value); source && extent_of(*source).meets(extent_of(target))) {
    tally.depend_on_values();
  }
  if (bytes >= 0 && selection.is_basic() && is_same_memory(selection.region(), target, value)) {
    tally.note_order(*as_array(value));
    return;
  }
  tally.read(value);
  if (bytes >= 0 && selection.is_basic()) {
    tally.write_region(selection.region());
  } else {
    tally.write_bytes(bytes);
  }
}

void item(const OpCall& call, Tally& tally) {
  tally.note_arguments(call);
  tally.set_flops(0);
  const int64_t bytes = Dims(call.argument(0)).leaf_bytes();
  tally.read_bytes(bytes);
  tally.write_bytes(bytes);
}

void gather(const OpCall& call, Tally& tally) {
  const int64_t gathered = result_elements(call.result);
  read_sources(call, tally, [&](const Dims& source) { return gathered * source.leaf_bytes(); });
  if (call.spec.flops_per_element == 0) tally.set_flops(0);
}

void lookup(const OpCall& call, Tally& tally) {
  const int64_t searches = result_elements(call.result);
  read_sources(call, tally, [&](const Dims& table) {
    const int64_t probes = searches * bit_width(static_cast<uint64_t>(table.elements()));
    return std::min(probes, table.elements()) * table.leaf_bytes();
  });
}

void ufunc_at(const OpCall& call, Tally& tally) {
  const auto target = as_array(call.invocation.positional(0));
  if (!target) {
    opaque(call, tally);
    return;
  }
  PyObject* const index = call.invocation.positional(1);
  const Selection selection(*target, index);
  // OperandHash reads the slices of an assignment only.
  tally.depend_on_values();
  const int64_t bytes = scattered_bytes(*target, index, selection, tally);
  if (PyObject* operand = call.argument(2)) tally.read(operand);
  if (bytes < 0) return;
  tally.read_bytes(bytes);
  tally.write_bytes(bytes);
  if (call.spec.flops_per_element >= 0) tally.set_flops(static_cast<double>(selection.elements()));
}

void reduceat(const OpCall& call, Tally& tally) {
  tally.depend_on_values();
  const Dims input(call.argument(0));
  PyObject* const axis = call.argument(2);
  const int64_t length = input[integer_of(axis).value_or(0)];
  const bool is_understood = input.is_known() && (axis == nullptr || integer_of(axis));
  const auto segments = is_understood ? segments_of(call.argument(1), length) : std::nullopt;
  if (segments) {
    const int64_t lanes = length == 0 ? 0 : input.elements() / length;
    tally.limit_elements(segments->covered * lanes);
    tally.read(call.argument(0));
    tally.limit_elements(Cost::kUnknown);
    tally.read(call.argument(1));
    if (call.spec.flops_per_element >= 0) tally.set_flops(static_cast<double>(segments->visited * lanes));
  } else {
    tally.read_inputs(call);
    tally.set_reads_unknown();
  }
  tally.write_outputs(call);
}

void put(const OpCall& call, Tally& tally) {
  tally.depend_on_values();
  PyObject* const places = call.argument(1);
  PyObject* const values = call.argument(2);
  const auto target = call.argument(0) != nullptr ? as_array(call.argument(0)) : std::nullopt;
  std::optional<int64_t> count;
  if (target && places != nullptr && values != nullptr && !mask_lies_in(places, *target)) {
    const Dims indices(places);
    if (call.spec.role_at(1) == Role::kMask) {
      count = count_true(places);
    } else if (indices.is_known()) {
      count = indices.elements();
    }
  }
  if (!count) {
    opaque(call, tally);
    return;
  }
  tally.note(*target);
  tally.note_order(*target);
  tally.set_flops(0);
  tally.read(places);
  tally.limit_elements(*count);
  tally.read(values);
  tally.write_bytes(*count * target->item_bytes);
}

}  // namespace opprof::arrays::models
