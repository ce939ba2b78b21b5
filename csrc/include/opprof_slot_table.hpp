// The table behind each adapter's cache of repeated calls. It is installed because the PyTorch adapter is
// compiled from these headers alone; it is no part of the C API.
#ifndef OPPROF_SLOT_TABLE_HPP
#define OPPROF_SLOT_TABLE_HPP

#include <array>
#include <cstddef>

namespace opprof {

// A direct-mapped cache: a signature's hash() picks one slot, and a newer call overwrites an older one there.
template <class Slot, size_t kSlots>
class SlotTable {
 public:
  template <class Signature>
  [[gnu::always_inline]] Slot& slot_for(const Signature& signature) {
    return slots_[signature.hash() % kSlots];
  }

  // The slot whose member `signature` equals this one, or null.
  template <class Signature>
  [[gnu::always_inline]] Slot* find(const Signature& signature) {
    Slot& slot = slot_for(signature);
    return slot.signature == signature ? &slot : nullptr;
  }

  void clear() {
    for (Slot& slot : slots_) slot = {};
  }

 private:
  std::array<Slot, kSlots> slots_{};
};

}  // namespace opprof

#endif
