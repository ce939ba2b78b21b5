// Views, copies, gathers and scatters.
#include "costs/aten/models.h"

namespace opprof::aten {
namespace {

// `option`, if there is one, names the result's dtype.
void copy_of(Tally& tally, const Family& family) {
  const Tensor& source = tally.tensor(0);
  const double own_bytes = source.item_bytes;
  tally.read(source);
  tally.write_results(elements(source) *
                      (family.option > 0 ? tally.dtype_bytes(family.option, own_bytes) : own_bytes));
}

bool is_same_view(const Tensor& left, const Tensor& right) {
  return left.address != 0 && left.address == right.address && left.items == right.items &&
         left.item_bytes == right.item_bytes && left.rank == right.rank &&
         std::equal(left.dims, left.dims + left.rank, right.dims) &&
         std::equal(left.strides, left.strides + left.rank, right.strides);
}

void copy_into(Tally& tally, const Family& /*family*/) {
  // After `a[i:j] += b` Python assigns the view to itself, and PyTorch returns at once.
  if (tally[1].kind == OPPROF_ATEN_TENSOR && is_same_view(tally.tensor(0), tally.tensor(1))) return;
  tally.read_arguments(1, 2);
  tally.write_results(bytes(tally.tensor(0)));
}

void join(Tally& tally, const Family& /*family*/) {
  if (tally[0].kind != OPPROF_ATEN_TENSORS) throw Unfit();
  double count = 0;
  int item_bytes = 0;
  for_each_tensor(tally[0], [&](const Tensor& part) {
    count += elements(part);
    item_bytes = std::max(item_bytes, part.item_bytes);
  });
  tally.read_arguments(0, 1);
  tally.write_results(count * item_bytes);
}

void repeat(Tally& tally, const Family& /*family*/) {
  tally.read(tally.tensor(0));
  tally.write_results(bytes(tally.tensor(0)) * tally.product(1));
}

// Reads its operands whole, and the size of its result cannot be told from theirs.
void opaque(Tally& tally, const Family& family) {
  if (!tally.has_tensor(0)) throw Unfit();
  tally.read_arguments(0, family.operands);
  tally.write_results(kUnknown);
  tally.compute(family.flops);
}

void read_item(Tally& tally, const Family& /*family*/) { tally.read(tally.tensor(0)); }

void gather(Tally& tally, size_t index_at, double inferred_elements) {
  const Tensor& table = tally.tensor(0);
  const double gathered_bytes = tally.result_elements(inferred_elements) * table.item_bytes;
  tally.read_arguments(index_at, index_at + 1);
  tally.read_bytes(std::min(gathered_bytes, distinct_bytes(table)));
  tally.write_results(gathered_bytes);
}

// `option` is the index.
void gather_elements(Tally& tally, const Family& family) {
  gather(tally, family.option, elements(tally.tensor(family.option)));
}

// `option` is the index. If it is not the second argument, that is the axis.
void gather_slices(Tally& tally, const Family& family) {
  const Tensor& table = tally.tensor(0);
  const double slice = ratio(elements(table), length(table, family.option == 1 ? 0 : tally.number(1)));
  gather(tally, family.option, slice * elements(tally.tensor(family.option)));
}

// The elements that a list of indices names. What a mask names cannot be told from its shape.
double indexed_elements(const Tensor& table, const Value& indices) {
  if (indices.kind != OPPROF_ATEN_TENSORS || indices.count > static_cast<uint32_t>(table.rank))
    return kUnknown;
  std::array<double, kMaxRank> common;
  common.fill(1);
  double count = volume(table, static_cast<int>(indices.count), table.rank);
  for (uint32_t axis = 0; axis < indices.count; ++axis) {
    const Tensor& index = indices.tensors[axis];
    if (index.item_bytes == 0) count *= length(table, axis);
    if (index.item_bytes == 1) return kUnknown;
    for (int back = 1; back <= index.rank; ++back) {
      if (length(index, -back) != 1) common[static_cast<size_t>(back) - 1] = length(index, -back);
    }
  }
  for (const double size : common) count *= size;
  return count;
}

void gather_indexed(Tally& tally, const Family& /*family*/) {
  gather(tally, 1, indexed_elements(tally.tensor(0), tally[1]));
}

// An op that does not work in place copies its target first.
void scatter(Tally& tally, double count, double flops_each) {
  const Tensor& target = tally.tensor(0);
  const double touched_bytes = std::min(count * target.item_bytes, distinct_bytes(target));
  if (tally.is_in_place()) {
    tally.read_bytes(flops_each == 0 ? 0 : std::min(flops_each, 1.0) * touched_bytes);
    tally.write_bytes(touched_bytes);
  } else {
    tally.read(target);
    tally.write_results(bytes(target));
  }
  tally.compute(flops_each == 0 ? 0 : count * flops_each);
}

void scatter_elements(Tally& tally, const Family& family) {
  const double count = elements(tally.tensor(2));
  tally.read(tally.tensor(2));
  if (tally.has_tensor(3)) {
    tally.read_bytes(std::min(count * tally.tensor(3).item_bytes, distinct_bytes(tally.tensor(3))));
  }
  // A fifth argument that is no tensor names a reduction.
  scatter(tally, count, tally.count() > 4 && !tally.has_tensor(4) ? 1 : family.flops);
}

void scatter_slices(Tally& tally, const Family& family) {
  const Tensor& target = tally.tensor(0);
  tally.read_arguments(2, 4);
  scatter(tally, elements(tally.tensor(2)) * ratio(elements(target), length(target, tally.number(1))),
          family.flops);
}

void scatter_indexed(Tally& tally, const Family& /*family*/) {
  tally.read_arguments(1, 3);
  scatter(tally, indexed_elements(tally.tensor(0), tally[1]), tally.number(3));
}

void embedding_backward(Tally& tally, const Family& /*family*/) {
  const Tensor& gradient = tally.tensor(0);
  tally.read_arguments(0, 2);
  tally.write_results(tally.number(2) * length(gradient, -1) * gradient.item_bytes);
  tally.compute(elements(gradient));
}

// table, indices, offsets. The other results are for the backward pass.
void embedding_bag(Tally& tally, const Family& /*family*/) {
  const Tensor& table = tally.tensor(0);
  const double gathered = elements(tally.tensor(1)) * length(table, -1);
  tally.read_arguments(1, tally.count());
  tally.read_bytes(std::min(gathered * table.item_bytes, distinct_bytes(table)));
  tally.write_results(kUnknown);
  tally.compute(gathered);
}

}  // namespace

void moves_nothing(Tally& tally, const Family& /*family*/) { tally.takes_any_order = true; }

// NOLINTBEGIN(readability-trailing-comma): a comma would spread a row over a line for each field.
std::vector<Family> movement_families() {
  return {
      {"view _unsafe_view _reshape_alias view_as as_strided t transpose permute movedim numpy_T mT expand "
       "expand_as "
       "broadcast_to broadcast_tensors select slice narrow squeeze unsqueeze unflatten unbind split "
       "split_with_sizes unsafe_split unsafe_chunk chunk diagonal unfold alias detach lift_fresh "
       "view_as_real "
       "view_as_complex real imag _conj _neg_view empty empty_like empty_strided empty_permuted new_empty "
       "new_empty_strided result_type is_same_size _has_compatible_shallow_copy_type record_stream set "
       "inductor::_reinterpret_tensor inductor::_alloc_from_pool",
       moves_nothing},
      {"clone flip roll tril triu", copy_of},
      {"_to_copy", copy_of, 1, 0, 1},
      {"copy", copy_into},
      {"cat stack", join},
      {"repeat", repeat},
      {"_local_scalar_dense", read_item},
      {"gather", gather_elements, 1, 0, 2},
      {"take", gather_elements, 1, 0, 1},
      {"embedding", gather_slices, 1, 0, 1},
      {"index_select", gather_slices, 1, 0, 2},
      {"index _unsafe_index masked_select", gather_indexed},
      {"scatter", scatter_elements},
      {"scatter_add scatter_reduce", scatter_elements, 1, 1},
      {"index_copy index_fill", scatter_slices},
      {"index_add index_reduce", scatter_slices, 1, 1},
      {"index_put _index_put_impl", scatter_indexed},
      {"_embedding_bag _embedding_bag_forward_only", embedding_bag},
      {"embedding_dense_backward", embedding_backward},
      {"constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
       "replication_pad2d "
       "replication_pad3d upsample_nearest1d upsample_nearest2d upsample_nearest3d pixel_shuffle "
       "pixel_unshuffle "
       "im2col select_backward slice_backward diagonal_backward",
       opaque, 1, 0},
      {"topk kthvalue median mode nonzero _unique2 unique_dim unique_consecutive bincount histc col2im glu "
       "upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d "
       "upsample_nearest2d_backward "
       "upsample_bilinear2d_backward _linalg_svd _linalg_eigh linalg_eig linalg_qr multinomial",
       opaque, 1, kUnknown},
      {"glu_backward grid_sampler_2d _cdist_forward linalg_solve_triangular isin", opaque, 2, kUnknown},
  };
}
// NOLINTEND(readability-trailing-comma)

}  // namespace opprof::aten
