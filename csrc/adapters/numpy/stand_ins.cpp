#include "adapters/numpy/stand_ins.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "adapters/numpy/selection.h"

namespace opprof::numpy {
namespace {

using python::Ref;

// Scratch may be this small, or this many times what the op writes. More would dwarf the op itself.
constexpr int64_t kFreeScratchBytes = int64_t{256} << 10U;
constexpr int64_t kMostScratchPerByte = 16;

bool is_affordable(const Operand& layout, int64_t written_bytes) {
  const int64_t bytes = extent_of(layout).bytes();
  return bytes <= kFreeScratchBytes || bytes / kMostScratchPerByte <= written_bytes;
}

// Strides that keep a few rows of a huge array as far apart as the caches can tell: on pages of their own,
// and in the same sets.
std::array<int64_t, kMaxRank> with_gaps_narrowed(const Operand& layout) {
  constexpr int64_t kCacheWayBytes = int64_t{64} << 10U;
  std::array<int64_t, kMaxRank> strides{};
  std::array<size_t, kMaxRank> axes{};
  std::iota(axes.begin(), axes.end(), 0);
  std::sort(axes.begin(), axes.begin() + layout.rank, [&](size_t left, size_t right) {
    return std::abs(layout.strides[left]) < std::abs(layout.strides[right]);
  });
  int64_t inner_bytes = layout.item_bytes;
  for (size_t at = 0; at < static_cast<size_t>(layout.rank); ++at) {
    const size_t axis = axes[at];
    int64_t stride = std::abs(layout.strides[axis]);
    if (stride > inner_bytes + kCacheWayBytes)
      stride -= (stride - inner_bytes - 1) / kCacheWayBytes * kCacheWayBytes;
    strides[axis] = layout.strides[axis] < 0 ? -stride : stride;
    inner_bytes += std::max<int64_t>(layout.dims[axis] - 1, 0) * stride;
  }
  return strides;
}

// An array with the strides and alignment of `layout`, so that it is as fast or slow to write. It owns its
// memory, whose pages are touched already. Null if it cannot be had.
Ref make_scratch_array(Operand layout, Descr* descr, int64_t written_bytes, Device& host) {
  constexpr uintptr_t kCacheLineBytes = 64;
  std::array<int64_t, kMaxRank> narrowed{};
  if (!is_affordable(layout, written_bytes) && layout.rank <= kMaxRank) {
    narrowed = with_gaps_narrowed(layout);
    layout.strides = narrowed.data();
  }
  if (!is_affordable(layout, written_bytes)) return {};
  const Extent extent = extent_of(layout);
  const size_t bytes = static_cast<size_t>(extent.bytes()) + kCacheLineBytes;
  auto memory = std::make_unique<Scratch>(host, bytes);
  if (!*memory) return {};
  host.fill(memory->data(), bytes, nullptr);
  const uintptr_t padding = (extent.begin - reinterpret_cast<uintptr_t>(memory->data())) % kCacheLineBytes;
  char* const data = memory->data() + padding + (layout.address - extent.begin);

  Ref owner(PyCapsule_New(memory.get(), nullptr, [](PyObject* dying) {
    delete static_cast<Scratch*>(PyCapsule_GetPointer(dying, nullptr));
  }));
  if (!owner) return {};
  static_cast<void>(memory.release());
  Py_INCREF(reinterpret_cast<PyObject*>(descr));
  Ref array(np.new_from_descr(np.array_type, descr, layout.rank, layout.dims, layout.strides, data,
                              Array::kWriteable, nullptr));
  return array && np.set_base(array.get(), owner.release()) == 0 ? std::move(array) : Ref();
}

bool is_same_view(const Array& left, const Array& right) {
  return left.data == right.data && left.descr == right.descr && left.rank == right.rank &&
         std::equal(left.dims, left.dims + left.rank, right.dims) &&
         std::equal(left.strides, left.strides + left.rank, right.strides);
}

template <class Visit>
void for_each_array(PyObject* value, const Visit& visit) {
  if (as_array(value) != nullptr) visit(value);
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
  return (selection.is_known() ? selection.elements() : places.elements()) * item_bytes(*target.descr);
}

}  // namespace

Once StandIns::make(const OpCall& call, Device& host) {
  Once once = Once::kNo;
  if (call.spec.is_assignment &&
      Selection(*as_array(call.invocation.self), call.invocation.args[0]).is_basic()) {
    once = add_assigned_region(call, host);
  } else {
    call.for_each_argument([&](Role role, PyObject* value) {
      if (!is_written(role)) return;
      for_each_array(value, [&](PyObject* array) {
        if (once == Once::kNo) once = add(array, role, call, host);
      });
    });
    call.for_each_argument([&](Role role, PyObject* value) {
      if (role != Role::kIn && role != Role::kSource && role != Role::kMask) return;
      for_each_array(value, [&](PyObject* array) {
        if (once == Once::kNo) once = check_overlap(array);
      });
    });
    if (once == Once::kNo &&
        !rewritten_.assign(call.invocation, [this](PyObject* value) { return rewrite(value); })) {
      once = Once::kScratch;
    }
  }
  if (once != Once::kNo) PyErr_Clear();
  return once;
}

Once StandIns::add(PyObject* original, Role role, const OpCall& call, Device& host) {
  const Array& array = *as_array(original);
  const Operand layout = operand_of(array);
  const int64_t written_bytes =
      role == Role::kScatter ? scattered_bytes(call, array) : distinct_bytes(layout);
  Ref scratch = make_scratch_array(layout, array.descr, written_bytes, host);
  if (!scratch) return Once::kScratch;
  stand_ins_.push_back(
      {Ref::share(original), std::move(scratch), role != Role::kOut && !call.spec.is_assignment});
  return Once::kNo;
}

// `a[i:j] = b` needs a stand-in for the slice alone, however large `a` is.
Once StandIns::add_assigned_region(const OpCall& call, Device& host) {
  const Array& target = *as_array(call.invocation.self);
  const Selection selection(target, call.invocation.args[0]);
  if (!selection.is_known()) return Once::kOperands;
  const Operand region = selection.region();
  bool overlaps = false;
  for_each_array(call.invocation.args[1], [&](PyObject* value) {
    overlaps = overlaps || extent_of(operand_of(*as_array(value))).meets(extent_of(region));
  });
  if (overlaps) return Once::kOverlap;

  std::array<Ref, 3> arguments{make_scratch_array(region, target.descr, distinct_bytes(region), host), Ref(),
                               Ref::share(call.invocation.args[1])};
  if (arguments[0]) arguments[1] = whole_region_index(call.invocation.args[0]);
  size_t next = 0;
  const auto take_next = [&](PyObject* /*value*/) { return std::move(arguments.at(next++)); };
  return rewritten_.assign(call.invocation, take_next) ? Once::kNo : Once::kScratch;
}

Once StandIns::check_overlap(PyObject* input) {
  const Array& array = *as_array(input);
  for (StandIn& stand_in : stand_ins_) {
    const Array& output = *as_array(stand_in.original.get());
    if (is_same_view(array, output)) {
      stand_in.is_read = true;
    } else if (extent_of(operand_of(array)).meets(extent_of(operand_of(output)))) {
      // NumPy copies an operand then, and would not on a stand-in.
      return Once::kOverlap;
    }
  }
  return Once::kNo;
}

Ref StandIns::rewrite(PyObject* value) const {
  if (stand_ins_.empty()) return Ref::share(value);
  if (is_sequence(value)) return map_items(value, [this](PyObject* item) { return rewrite(item); });
  if (const Array* array = as_array(value)) {
    for (const StandIn& stand_in : stand_ins_) {
      if (is_same_view(*array, *as_array(stand_in.original.get()))) return Ref::share(stand_in.scratch.get());
    }
  }
  return Ref::share(value);
}

bool StandIns::refresh() {
  return std::all_of(stand_ins_.begin(), stand_ins_.end(), [](const StandIn& stand_in) {
    return !stand_in.is_read || np.copy_into(stand_in.scratch.get(), stand_in.original.get()) == 0;
  });
}

}  // namespace opprof::numpy
