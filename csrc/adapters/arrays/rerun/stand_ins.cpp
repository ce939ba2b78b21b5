#include "adapters/arrays/rerun/stand_ins.h"

#include <algorithm>

#include "adapters/arrays/costs/selection.h"

namespace opprof::arrays {
namespace {

using python::Ref;

bool is_same_view(const Array& left, const Array& right) {
  return left.address == right.address && left.descr == right.descr && left.rank == right.rank &&
         std::equal(left.dims, left.dims + left.rank, right.dims) &&
         std::equal(left.strides, left.strides + left.rank, right.strides);
}

template <class Visit>
void for_each_array(PyObject* value, const Visit& visit) {
  if (as_array(value)) visit(value);
  if (!is_sequence(value)) return;
  for (PyObject* item : Items(value)) for_each_array(item, visit);
}

// A tuple or list like `sequence`, of `change(item)`.
template <class Change>
Ref map_items(PyObject* sequence, const Change& change) {
  Ref list(PySequence_List(sequence));
  for (Py_ssize_t at = 0; list && at < PyList_GET_SIZE(list.get()); ++at) {
    Ref item = change(PyList_GET_ITEM(list.get(), at));
    if (!item || PyList_SetItem(list.get(), at, item.release()) != 0) return {};
  }
  return list && PyTuple_Check(sequence) ? Ref(PyList_AsTuple(list.get())) : std::move(list);
}

// The index that takes all of a Selection's region, and is as much work to read.
Ref whole_region_index(PyObject* index) {
  if (PyTuple_Check(index)) return map_items(index, whole_region_index);
  if (index == Py_None || index == Py_Ellipsis) return Ref::share(index);
  const Ref zero(PyLong_FromLong(0));
  return PySlice_Check(index) ? Ref(PySlice_New(zero.get(), nullptr, nullptr)) : Ref::share(zero.get());
}

int64_t scattered_bytes(const OpCall& call, const Array& target) {
  PyObject* const index = call.argument(1);
  const Selection selection(target, index);
  const Dims places(index);
  // `put` and `putmask` take a flat index, which is no selection.
  return (selection.is_known() ? selection.elements() : places.elements()) * target.item_bytes;
}

}  // namespace

NoRerunReason StandIns::make(const OpCall& call, ScratchArrays& arrays) {
  NoRerunReason reason = NoRerunReason::kNo;
  const auto target = call.spec.is_assignment ? as_array(call.invocation.self) : std::nullopt;
  if (target && Selection(*target, call.invocation.args[0]).is_basic()) {
    reason = add_assigned_region(call, arrays);
  } else {
    call.for_each_argument([&](Role role, PyObject* value) {
      if (!is_written(role)) return;
      for_each_array(value, [&](PyObject* array) {
        if (reason == NoRerunReason::kNo) reason = add(array, role, call, arrays);
      });
    });
    call.for_each_argument([&](Role role, PyObject* value) {
      if (role != Role::kIn && role != Role::kSource && role != Role::kMask) return;
      for_each_array(value, [&](PyObject* array) {
        if (reason == NoRerunReason::kNo) reason = check_overlap(array);
      });
    });
    if (reason == NoRerunReason::kNo &&
        !rewritten_.assign(call.invocation, [this](PyObject* value) { return rewrite(value); })) {
      reason = NoRerunReason::kScratch;
    }
  }
  if (reason != NoRerunReason::kNo) PyErr_Clear();
  return reason;
}

NoRerunReason StandIns::add(PyObject* original, Role role, const OpCall& call, ScratchArrays& arrays) {
  const Array array = *as_array(original);
  const int64_t written_bytes = role == Role::kScatter ? scattered_bytes(call, array) : distinct_bytes(array);
  Ref scratch = arrays.make(array, array.descr, written_bytes);
  if (!scratch) return NoRerunReason::kScratch;
  stand_ins_.push_back(
      {Ref::share(original), std::move(scratch), role != Role::kOut && !call.spec.is_assignment});
  return NoRerunReason::kNo;
}

// `a[i:j] = b` needs a stand-in for the slice alone, however large `a` is.
NoRerunReason StandIns::add_assigned_region(const OpCall& call, ScratchArrays& arrays) {
  const Array target = *as_array(call.invocation.self);
  const Selection selection(target, call.invocation.args[0]);
  if (!selection.is_known()) return NoRerunReason::kOperands;
  const Operand region = selection.region();
  bool overlaps = false;
  for_each_array(call.invocation.args[1], [&](PyObject* value) {
    overlaps = overlaps || extent_of(*as_array(value)).meets(extent_of(region));
  });
  if (overlaps) return NoRerunReason::kOverlap;

  std::array<Ref, 3> arguments{arrays.make(region, target.descr, distinct_bytes(region)), Ref(),
                               Ref::share(call.invocation.args[1])};
  if (arguments[0]) arguments[1] = whole_region_index(call.invocation.args[0]);
  size_t next = 0;
  const auto take_next = [&](PyObject* /*value*/) { return std::move(arguments.at(next++)); };
  return rewritten_.assign(call.invocation, take_next) ? NoRerunReason::kNo : NoRerunReason::kScratch;
}

NoRerunReason StandIns::check_overlap(PyObject* input) {
  const Array array = *as_array(input);
  for (StandIn& stand_in : stand_ins_) {
    const Array output = *as_array(stand_in.original.get());
    if (is_same_view(array, output)) {
      stand_in.is_read = true;
    } else if (extent_of(array).meets(extent_of(output))) {
      // NumPy copies an operand then, and would not on a stand-in.
      return NoRerunReason::kOverlap;
    }
  }
  return NoRerunReason::kNo;
}

Ref StandIns::rewrite(PyObject* value) const {
  if (stand_ins_.empty()) return Ref::share(value);
  if (is_sequence(value)) return map_items(value, [this](PyObject* item) { return rewrite(item); });
  if (const auto array = as_array(value)) {
    for (const StandIn& stand_in : stand_ins_) {
      if (is_same_view(*array, *as_array(stand_in.original.get()))) return Ref::share(stand_in.scratch.get());
    }
  }
  return Ref::share(value);
}

bool StandIns::refresh(ScratchArrays& arrays) {
  return std::all_of(stand_ins_.begin(), stand_ins_.end(), [&](const StandIn& stand_in) {
    return !stand_in.is_read || arrays.copy(stand_in.scratch.get(), stand_in.original.get());
  });
}

}  // namespace opprof::arrays
