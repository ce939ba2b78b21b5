// The live bytes on one device: who allocated them, their peak, and how they changed over time.
#pragma once

#include <cstdint>
#include <vector>

#include "base/flat_map.h"
#include "core/records/key.h"

namespace opprof {

// Live bytes over time, in a bounded number of equal steps that widen as the run goes on.
class LiveBytesSeries {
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

// What a tensor's memory is for. Of two uses, the later one in this list wins.
enum class MemoryKind : uint8_t {
  kUnknown,
  kOther,
  kActivation,
  kTemporary,
  kSaved,
  kOptimizerState,
  kGradient,
  kParameter
};

class MemoryUsage {
 public:
  // Past this many, new sites lose their stack and scope.
  static constexpr size_t kSitesWithStacks = 65'536;

  struct SiteKey {
    OpId op;
    StackId stack;
    ScopeId scope = 0;
    MemoryKind kind = MemoryKind::kUnknown;

    uint64_t hash() const {
      return mix(op | (uint64_t{stack} << 32U), scope | (uint64_t{static_cast<uint8_t>(kind)} << 32U));
    }
    bool operator==(const SiteKey& other) const {
      return op == other.op && stack == other.stack && scope == other.scope && kind == other.kind;
    }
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
    int64_t earlier_bytes = 0;  // alive at the peak too, but no part of it: their allocation was not seen
  };

  struct Summary {
    int64_t peak_bytes;
    int64_t peak_at_ns;
    LiveBytesSeries series;
    std::vector<Site> sites;
  };

  // `moved_bytes` of the block were in an older one, and so are not allocated anew.
  void add(uintptr_t address, int64_t bytes, int64_t moved_bytes, SiteKey key, int64_t at_ns);

  // Gives the size of the block, or 0 if it was never added.
  int64_t remove(uintptr_t address, int64_t at_ns);

  // A block's kind is learnt only when it is used, and then counts from its allocation on. A parameter is
  // charged to the first `layer` that uses it. If the block's allocation was not seen, `earlier_bytes` is its
  // size, which is listed apart from the peak.
  void note_use(uintptr_t address, MemoryKind kind, ScopeId layer, int64_t earlier_bytes);
  MemoryKind kind_of(uintptr_t address) const;
  void set_kind(uintptr_t address, MemoryKind kind);

  Summary summary() const;

 private:
  struct Block {
    int64_t bytes;
    size_t site;
    uint64_t peaks_before;  // it was alive at the peak if there has been one since
    bool is_earlier;        // than the recording, so its allocation was not seen
    bool has_layer;
  };

  // Copying every site at each new peak would be quadratic. Instead a site saves what it held at the peak
  // when it first changes after it.
  struct LazySite : Site {
    uint64_t saved_peak = 0;
    int64_t live_earlier_bytes = 0;
  };

  size_t site_of(SiteKey key);
  LazySite& settled(size_t site);
  void move(uintptr_t address, Block block, SiteKey key);
  void change(size_t site, int64_t count, int64_t bytes, int64_t at_ns);

  FlatMap<AddressKey<uintptr_t>, Block> blocks_;
  FlatMap<SiteKey, size_t> site_positions_;
  std::vector<LazySite> sites_;
  LiveBytesSeries series_;
  int64_t live_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  int64_t peak_at_ns_ = 0;
  uint64_t peaks_ = 0;
};

}  // namespace opprof
