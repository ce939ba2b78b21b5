// The live bytes on one device: who allocated them, their peak, and how they changed over time.
#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.h"
#include "core/records/key.h"

namespace opprof {

// Live bytes over time, in a bounded number of equal steps that widen as the run goes on.
class MemoryCourse {
 public:
  static constexpr size_t kMostSteps = 2048;

  struct Step {
    int64_t most_bytes;
    int64_t last_bytes;
  };

  void note(int64_t at_ns, int64_t live_bytes);

  int64_t step_ns() const { return static_cast<int64_t>(uint64_t{1} << step_bits_); }
  const std::vector<Step>& steps() const { return steps_; }

 private:
  void widen_steps();

  std::vector<Step> steps_;
  unsigned step_bits_ = 10;
};

class MemoryUsage {
 public:
  // Past this many, new sites lose their stack.
  static constexpr size_t kSitesWithStacks = 65'536;

  struct SiteKey {
    OpId op;
    StackId stack;

    uint64_t hash() const { return mix(op, uint64_t{stack} << 32U); }
    bool operator==(const SiteKey& other) const { return op == other.op && stack == other.stack; }
  };

  struct Blocks {
    int64_t count = 0;
    int64_t bytes = 0;
  };

  struct Site {
    SiteKey key{};
    Blocks allocated;
    Blocks live;
    Blocks at_peak;
  };

  struct Summary {
    int64_t peak_bytes;
    int64_t peak_at_ns;
    MemoryCourse course;
    std::vector<Site> sites;
  };

  // `moved_bytes` of the block were in an older one, and so are not allocated anew.
  void add(uintptr_t address, int64_t bytes, int64_t moved_bytes, SiteKey key, int64_t at_ns);

  // Gives the size of the block, or 0 if it was never added.
  int64_t remove(uintptr_t address, int64_t at_ns);

  Summary summary() const;

 private:
  struct Address {
    uintptr_t value;

    uint64_t hash() const { return mix(value, 0); }
    bool operator==(const Address& other) const { return value == other.value; }
  };

  struct Block {
    int64_t bytes;
    size_t site;
  };

  // Copying every site at each new peak would be quadratic. Instead a site saves what it held at the peak
  // when it first changes after it.
  struct LazySite : Site {
    uint64_t saved_peak = 0;
  };

  size_t site_of(SiteKey key);
  void change(size_t site, int64_t count, int64_t bytes, int64_t at_ns);

  FlatMap<Address, Block> blocks_;
  FlatMap<SiteKey, size_t> site_positions_;
  std::vector<LazySite> sites_;
  MemoryCourse course_;
  int64_t live_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t peak_at_ns_ = 0;
  uint64_t peaks_ = 0;
};

}  // namespace opprof
