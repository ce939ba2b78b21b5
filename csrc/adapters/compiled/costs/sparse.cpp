// The products of scipy.sparse. Each adds to `y`, so it reads `y` too.
#include <algorithm>

#include "adapters/compiled/costs/models.h"

namespace opprof::compiled {
namespace {

// A contiguous vector of 32- or 64-bit indices. Any other value gives an empty one.
class Indices {
 public:
  explicit Indices(PyObject* value) {
    const auto array = value != nullptr ? arrays::as_array(value) : std::nullopt;
    if (!array || array->rank != 1 || !array->is_dense || array->descr->kind != 'i' ||
        array->descr->byte_order != '=' || array->item_bytes < 4 || array->address % array->item_bytes != 0) {
      return;
    }
    data_ = array->data();
    size_ = array->dims[0];
    is_wide_ = array->item_bytes == sizeof(int64_t);
  }

  int64_t size() const { return size_; }
  int64_t operator[](int64_t at) const {
    return is_wide_ ? static_cast<const int64_t*>(data_)[at] : static_cast<const int32_t*>(data_)[at];
  }
  // Of row pointers: how many entries are stored. Negative if there are no pointers.
  int64_t last() const { return size_ > 0 ? (*this)[size_ - 1] : -1; }

 private:
  const void* data_ = nullptr;
  int64_t size_ = 0;
  bool is_wide_ = false;
};

// The values come first, so that the row is named for their dtype. A nearly empty matrix leaves most of `x`
// unread.
void tally_product(const OpCall& call, Tally& tally, int64_t stored) {
  const int64_t vectors = integer_argument(call, "vectors", 1);
  read_part(tally, call.argument("data"), stored);
  read_part(tally, call.argument("x"), stored * vectors);
  // Only a product by rows visits the rows that are empty.
  const bool visits_all_rows = call.argument("row_pointers") != nullptr;
  const int64_t updated = visits_all_rows ? Cost::kUnknown : stored * vectors;
  read_part(tally, call.argument("y"), updated);
  write_part(tally, call.argument("y"), updated);
  tally.set_flops(2.0 * static_cast<double>(stored) * static_cast<double>(vectors));
}

// CSR, CSC and BSR.
void compressed_product(const OpCall& call, Tally& tally) {
  PyObject* const rows = call.argument("row_pointers");
  PyObject* const pointers = rows != nullptr ? rows : call.argument("pointers");
  const int64_t blocks = Indices(pointers).last();
  if (blocks < 0) return tally.set_bytes_unknown();
  tally_product(
      call, tally,
      blocks * integer_argument(call, "block_rows", 1) * integer_argument(call, "block_columns", 1));
  tally.read(pointers);
  read_part(tally, call.argument("indices"), blocks);
}

void coordinate_product(const OpCall& call, Tally& tally) {
  const int64_t stored = integer_argument(call, "stored", 0);
  tally_product(call, tally, stored);
  for (const char* name : {"row_indices", "column_indices"}) read_part(tally, call.argument(name), stored);
}

// The padding at the ends of the diagonals is not used.
void diagonal_product(const OpCall& call, Tally& tally) {
  const Indices offsets(call.argument("offsets"));
  if (offsets.size() != integer_argument(call, "diagonals", -1)) return tally.set_bytes_unknown();
  const int64_t rows = integer_argument(call, "rows", 0);
  const int64_t columns = std::min(integer_argument(call, "columns", 0), integer_argument(call, "length", 0));
  int64_t stored = 0;
  for (int64_t at = 0; at < offsets.size(); ++at) {
    stored += std::max<int64_t>(0, std::min(rows + offsets[at], columns) - std::max<int64_t>(0, offsets[at]));
  }
  tally_product(call, tally, stored);
  read_part(tally, call.argument("offsets"), Cost::kUnknown);
}

// Each entry of `a` is multiplied with one row of `b`.
void sparse_times_sparse(const OpCall& call, Tally& tally) {
  const Indices a_indices(call.argument("a_indices"));
  const Indices b_pointers(call.argument("b_pointers"));
  const int64_t a_stored = Indices(call.argument("a_pointers")).last();
  const int64_t c_stored = Indices(call.argument("c_pointers")).last();
  if (a_stored < 0 || a_stored > a_indices.size() || c_stored < 0) return tally.set_bytes_unknown();
  int64_t products = 0;
  for (int64_t at = 0; at < a_stored; ++at) {
    const int64_t row = a_indices[at];
    if (row < 0 || row + 1 >= b_pointers.size()) return tally.set_bytes_unknown();
    products += b_pointers[row + 1] - b_pointers[row];
  }
  for (const char* name : {"a_data", "a_indices"}) read_part(tally, call.argument(name), a_stored);
  for (const char* name : {"b_data", "b_indices"}) {
    read_part(tally, call.argument(name), std::min(products, b_pointers.last()));
  }
  read_part(tally, call.argument("a_pointers"), Cost::kUnknown);
  read_part(tally, call.argument("b_pointers"), 2 * a_stored);
  for (const char* name : {"c_data", "c_indices"}) write_part(tally, call.argument(name), c_stored);
  tally.write(call.argument("c_pointers"));
  tally.set_flops(2.0 * static_cast<double>(products));
}

}  // namespace

void add_sparse_models() {
  arrays::add_model("sparse_compressed", compressed_product);
  arrays::add_model("sparse_coordinates", coordinate_product);
  arrays::add_model("sparse_diagonals", diagonal_product);
  arrays::add_model("sparse_times_sparse", sparse_times_sparse);
}

}  // namespace opprof::compiled
