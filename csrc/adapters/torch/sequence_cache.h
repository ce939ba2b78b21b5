// A cache for lookups that come in the same order again and again, as a model's calls do.
#pragma once

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <new>

namespace opprof::pytorch {

// Folds `value` into `hash`. At 64 bits, the keys of one program do not collide in practice.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product =
      static_cast<__uint128_t>(hash ^ value ^ 0xA0761D6478BD642F) * 0x9E3779B97F4A7C15;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

// Between two tokens a model's weights flush the processor's caches, so a lookup by hash would wait for
// memory twice. Here each entry names the one that followed it last time, which is loaded ahead.
// When it is full it starts again. `Value` is plain data.
template <class Value>
class SequenceCache {
 public:
  // Mapped, so that only the entries in use take memory, and none of it is from the program's heap.
  SequenceCache()
      : table_(static_cast<Table*>(
            mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (table_ == MAP_FAILED) throw std::bad_alloc();
  }
  SequenceCache(const SequenceCache&) = delete;
  SequenceCache& operator=(const SequenceCache&) = delete;
  ~SequenceCache() { munmap(table_, sizeof(Table)); }

  // The value holds until the next `put` or `clear`.
  Value* find(uint64_t key) {
    auto& entries = table_->entries;
    uint32_t at = entries[last_].next;
    if (at == 0 || entries[at].key != key) {
      at = last_ != 0 && entries[last_].key == key ? last_ : slot_of(key);
      if (at == 0) return nullptr;
      if (at != last_) entries[last_].next = at;
    }
    last_ = at;
    const auto* const next = reinterpret_cast<const char*>(&entries[entries[at].next]);
    for (size_t offset = 0; offset < sizeof(Entry); offset += kLineBytes) __builtin_prefetch(next + offset);
    return &entries[at].value;
  }

  Value& put(uint64_t key, const Value& value) {
    if (size_ + 1 == kCapacity) clear();
    uint16_t& slot = slot_of(key);
    if (slot == 0) {
      slot = static_cast<uint16_t>(++size_);
      table_->entries[slot].key = key;
      table_->entries[slot].next = 0;
    }
    return table_->entries[slot].value = value;
  }

  void clear() {
    if (size_ > 0) table_->slots.fill(0);
    table_->entries[0].next = size_ = last_ = 0;
  }

 private:
  static constexpr size_t kLineBytes = 64;
  static constexpr uint32_t kCapacity = 32'768;

  struct alignas(kLineBytes) Entry {
    uint64_t key;
    uint32_t next;
    Value value;
  };

  // Entry 0 stands for none.
  struct Table {
    std::array<uint16_t, size_t{2} * kCapacity> slots;
    std::array<Entry, kCapacity> entries;
  };

  uint16_t& slot_of(uint64_t key) {
    for (uint64_t at = key;; ++at) {
      uint16_t& slot = table_->slots[at % table_->slots.size()];
      if (slot == 0 || table_->entries[slot].key == key) return slot;
    }
  }

  Table* table_;
  uint32_t size_ = 0;
  uint32_t last_ = 0;
};

}  // namespace opprof::pytorch
