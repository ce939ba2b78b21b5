#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace opprof {

// A hash map for the per-op path: std::unordered_map pays a division and two cache misses a lookup.
// `Key` has `hash()` and `==`.
template <class Key, class Value>
class FlatMap {
 public:
  [[gnu::always_inline]] const Value* find(const Key& key) const {
    const Slot& slot = slots_[position(key)];
    return slot.used ? &slot.value : nullptr;
  }

  // `key` must not be present.
  const Value& insert(const Key& key, Value value) {
    if ((size_ + 1) * 2 > slots_.size()) grow();
    Slot& slot = slots_[position(key)];
    slot = {key, std::move(value), true};
    ++size_;
    return slot.value;
  }

  void erase(const Key& key) {
    size_t at = position(key);
    if (!slots_[at].used) return;
    slots_[at] = {};
    --size_;
    // What was pushed past the erased slot must stay reachable.
    for (at = (at + 1) & mask_; slots_[at].used; at = (at + 1) & mask_) {
      Slot moved = std::exchange(slots_[at], {});
      const size_t home = position(moved.key);
      slots_[home] = std::move(moved);
    }
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.used) visit(slot.key, slot.value);
    }
  }

  size_t size() const { return size_; }

 private:
  struct Slot {
    Key key{};
    Value value{};
    bool used = false;
  };

  [[gnu::always_inline]] size_t position(const Key& key) const {
    size_t at = key.hash() & mask_;
    while (slots_[at].used && !(slots_[at].key == key)) at = (at + 1) & mask_;
    return at;
  }

  void grow() {
    std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    mask_ = slots_.size() - 1;
    for (Slot& slot : old) {
      if (!slot.used) continue;
      const size_t home = position(slot.key);
      slots_[home] = std::move(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t mask_ = 15;
  size_t size_ = 0;
};

}  // namespace opprof
