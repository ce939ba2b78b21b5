#include "adapters/arrays/rerun/scratch_arrays.h"

#include <algorithm>
#include <memory>
#include <numeric>

namespace opprof::arrays {
namespace {

using python::Ref;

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

}  // namespace

Ref HostScratch::make(Operand layout, Descr* descr, int64_t written_bytes) {
  constexpr uintptr_t kCacheLineBytes = 64;
  std::array<int64_t, kMaxRank> narrowed{};
  if (!is_affordable(layout, written_bytes) && layout.rank <= kMaxRank) {
    narrowed = with_gaps_narrowed(layout);
    layout.strides = narrowed.data();
  }
  if (!is_affordable(layout, written_bytes)) return {};
  const Extent extent = extent_of(layout);
  const size_t bytes = static_cast<size_t>(extent.bytes()) + kCacheLineBytes;
  auto memory = std::make_unique<Scratch>(host_, bytes);
  if (!*memory) return {};
  host_.fill(memory->data(), bytes, nullptr);
  const uintptr_t padding = (extent.begin - reinterpret_cast<uintptr_t>(memory->data())) % kCacheLineBytes;
  char* const data = memory->data() + padding + (layout.address - extent.begin);

  Ref owner(PyCapsule_New(memory.get(), nullptr, [](PyObject* dying) {
    delete static_cast<Scratch*>(PyCapsule_GetPointer(dying, nullptr));
  }));
  if (!owner) return {};
  memory.release();  // NOLINT(bugprone-unused-return-value): the capsule owns it now
  Py_INCREF(reinterpret_cast<PyObject*>(descr));
  Ref array(np.new_from_descr(np.array_type, descr, layout.rank, layout.dims, layout.strides, data,
                              Ndarray::kWriteable, nullptr));
  return array && np.set_base(array.get(), owner.release()) == 0 ? std::move(array) : Ref();
}

}  // namespace opprof::arrays
