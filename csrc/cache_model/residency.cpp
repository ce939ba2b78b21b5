#include "cache_model/residency.h"

#include <algorithm>

namespace opprof::cache {
namespace {

constexpr uintptr_t kPieceBytes = 64 << 10;
constexpr unsigned kPageShift = 12;
constexpr size_t kLeastPieces = 1024;

// A power of two, with room for the largest cache's pieces twice over.
size_t piece_count(int64_t largest_bytes) {
  size_t count = kLeastPieces;
  while (count < 2 * static_cast<size_t>(largest_bytes) / kPieceBytes) count *= 2;
  return count;
}

}  // namespace

Residency::Residency(PerLevel sizes)
    : sizes_(sizes), clocks_(sizes), pieces_(piece_count(std::max(sizes[0], sizes[1]))) {}

Residency::PerLevel Residency::touch(uintptr_t address, int64_t bytes) {
  PerLevel far{};
  const uintptr_t end = address + static_cast<uintptr_t>(bytes);
  for (uintptr_t at = address; at < end;) {
    uintptr_t next = (at | (kPieceBytes - 1)) + 1;
    // A tail of less than a page is no piece of its own: it would pass for the array that follows it.
    if (next + (uintptr_t{1} << kPageShift) > end) next = end;
    // A piece goes by its first page, so that small arrays which lie side by side are told apart.
    const uintptr_t page = at >> kPageShift;
    const uintptr_t page_in_piece = (at % kPieceBytes) >> kPageShift;
    Piece& piece = pieces_[((at / kPieceBytes) + (page_in_piece * 61)) & (pieces_.size() - 1)];
    if (piece.page != page) piece = {page, {}};
    for (size_t level = 0; level < sizes_.size(); ++level) {
      if (sizes_[level] > 0 && clocks_[level] - piece.touched_at[level] >= sizes_[level]) {
        far[level] += static_cast<int64_t>(next - at);
        clocks_[level] += static_cast<int64_t>(next - at);
      }
      piece.touched_at[level] = clocks_[level];
    }
    at = next;
  }
  return far;
}

}  // namespace opprof::cache
