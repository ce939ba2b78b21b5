#pragma once

#include <array>
#include <cstdint>

#include "base/single_writer.h"

namespace opprof {

using CounterId = uint32_t;  // 0 stands for none

// Named sums that only some records have. One thread writes them, and any may read.
class Counters {
 public:
  static constexpr size_t kCapacity = 24;

  // A counter past the capacity is dropped.
  void add(CounterId id, int64_t amount) {
    for (Slot& slot : slots_) {
      if (slot.id.get() != id && slot.id.get() != 0) continue;
      slot.sum.add(amount);
      slot.id.set(id);
      return;
    }
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Slot& slot : slots_) {
      if (const CounterId id = slot.id.get()) visit(id, slot.sum.get());
    }
  }

 private:
  struct Slot {
    SingleWriter<CounterId> id;
    SingleWriter<int64_t> sum;
  };

  std::array<Slot, kCapacity> slots_;
};

}  // namespace opprof
