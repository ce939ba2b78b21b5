#pragma once

#include <memory>
#include <vector>

#include "core/records/record_table.h"
#include "platform/counters.h"

namespace opprof {
class Session;
}

namespace opprof::cache {

// What the hardware counts on the calling thread during one call.
class Meter {
 public:
  struct Source {
    Source(Session& session, const std::vector<system::CounterEvent>& events);

    system::Counters counters;
    CounterId calls;
    std::vector<CounterId> ids;  // one for each event
  };

  // Null where the kernel offers no counters, which the file then says.
  static std::unique_ptr<Meter> start(Session& session);

  explicit Meter(std::shared_ptr<const Source> source)
      : source_(std::move(source)), first_(source_->counters.read()) {}

  void stop() { last_ = source_->counters.read(); }

  // Adds nothing if the counters were away for a part of the call.
  void add_to(Record& record) const;

 private:
  std::shared_ptr<const Source> source_;
  std::optional<system::Counters::Reading> first_;
  std::optional<system::Counters::Reading> last_;
};

}  // namespace opprof::cache
