// Tells whether a thread's operands can still be in its second- and third-level caches. It is cheap enough to
// be always on, because it follows whole pieces of arrays and not cache lines.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace opprof::cache {

// Each cache has a clock that counts the bytes brought into it. A piece is gone once the clock has advanced
// by the cache's size since the piece was last touched. Hits do not advance it, so this errs towards near.
class Residency {
 public:
  using PerLevel = std::array<int64_t, 2>;

  // A cache of size 0 is not there, and nothing is said of it.
  explicit Residency(PerLevel sizes);

  // The bytes that each cache no longer held, or has never been seen to hold.
  PerLevel touch(uintptr_t address, int64_t bytes);

 private:
  struct Piece {
    uintptr_t page = 0;
    PerLevel touched_at{};
  };

  PerLevel sizes_;
  PerLevel clocks_;
  std::vector<Piece> pieces_;
};

}  // namespace opprof::cache
