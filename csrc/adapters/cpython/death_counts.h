// Without the GIL a cache cannot hold references, so an address in it may come to mean another object. Deaths
// are counted instead, and an entry holds only while no object near its address has died.
#pragma once

#include <array>

#include "base/flat_map.h"
#include "base/single_writer.h"

namespace opprof::python {

class DeathCounts {
 public:
  // This needs the GIL, and the others do not.
  void add(const void* object) {
    near_[position_of(object)].add(1);
    total_.add(1);
  }

  uint32_t near(const void* object) const { return near_[position_of(object)].get(); }
  uint32_t total() const { return total_.get(); }

 private:
  static constexpr size_t kCounts = 4096;

  static size_t position_of(const void* object) {
    return (reinterpret_cast<uintptr_t>(object) >> 4U) % kCounts;
  }

  SingleWriter<uint32_t> total_;
  std::array<SingleWriter<uint32_t>, kCounts> near_;
};

// `deaths` is the count near the objects that the key points to. A full cache starts afresh, so that a
// program which keeps making new objects cannot grow it without end.
template <class Key, class Value, size_t kMostEntries>
class DeathCheckedCache {
 public:
  [[gnu::always_inline]] const Value* find(const Key& key, uint32_t deaths) const {
    const Entry* const entry = entries_.find(key);
    return entry != nullptr && entry->deaths == deaths ? &entry->value : nullptr;
  }

  const Value& put(const Key& key, uint32_t deaths, const Value& value) {
    if (entries_.size() >= kMostEntries) entries_ = {};
    entries_.erase(key);
    return entries_.insert(key, {value, deaths}).value;
  }

 private:
  struct Entry {
    Value value;
    uint32_t deaths;
  };

  FlatMap<Key, Entry> entries_;
};

}  // namespace opprof::python
