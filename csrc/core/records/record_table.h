#pragma once

#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "base/flat_map.h"
#include "core/records/counters.h"
#include "core/records/key.h"
#include "core/records/statistics.h"

namespace opprof {

// One thread writes a record without a lock. A reader tries again if the version moved under it.
class Record {
 public:
  explicit Record(const Shape& shape)
      : shape_(shape.dims, shape.dims + std::max(shape.rank, 0)), shape_kind_(shape.kind) {}
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  ~Record() { delete counters_.get(); }

  template <class Change>
  [[gnu::always_inline]] void update(const Change& change) {
    const uint64_t version = version_.get();
    version_.set(version + 1);
    change(statistics_);
    version_.set(version + 2);
  }

  // Starts to load the sums that an update will write.
  void prefetch() const {
    constexpr ptrdiff_t kLineBytes = 64;
    const auto* const end = reinterpret_cast<const char*>(&statistics_.spread.histogram);
    for (const auto* at = reinterpret_cast<const char*>(this); at < end + kLineBytes; at += kLineBytes)
      __builtin_prefetch(at, 1);
  }

  Statistics read() const {
    Statistics copy;
    while (true) {
      const uint64_t version = version_.get();
      copy.totals = statistics_.totals;
      copy.spread.moments = statistics_.spread.moments;
      if (version % 2 == 0 && version == version_.get()) break;
      std::this_thread::yield();
    }
    // A busy writer would never leave time to copy this whole, so it may be a few runs ahead.
    copy.spread.histogram = statistics_.spread.histogram;
    return copy;
  }

  // Only the record's own thread may add. The id is from Session::intern_counter.
  void add_counter(CounterId id, int64_t amount) {
    if (counters_.get() == nullptr) counters_.set(new Counters);
    counters_.get()->add(id, amount);
  }

  template <class Visit>
  void for_each_counter(const Visit& visit) const {
    if (const Counters* counters = counters_.get()) counters->for_each(visit);
  }

  void merge(const Record& other) {
    update([&](Statistics& statistics) { statistics.merge(other.read()); });
    other.for_each_counter([&](CounterId id, int64_t sum) { add_counter(id, sum); });
  }

  Shape shape() const { return {shape_.data(), static_cast<int>(shape_.size()), shape_kind_}; }

 private:
  SingleWriter<uint64_t> version_;
  Statistics statistics_;
  SingleWriter<Counters*> counters_;
  std::vector<int64_t> shape_;
  uint8_t shape_kind_;
};

using RecordTable = FlatMap<Key, std::unique_ptr<Record>>;

}  // namespace opprof
