#pragma once

#include <memory>
#include <vector>

#include "core/call/meter.h"
#include "platform/counters.h"

namespace opprof::cache {

// What the hardware counts on the calling thread during one call.
class HardwareMeter final : public Meter {
 public:
  struct Source {
    Source(Session& session, const std::vector<system::CounterEvent>& events);

    system::Counters counters;
    CounterId calls;
    std::vector<CounterId> ids;  // one for each event
  };

  explicit HardwareMeter(std::shared_ptr<const Source> source)
      : source_(std::move(source)), first_(source_->counters.read()) {}

  void stop() override { last_ = source_->counters.read(); }

  // Adds nothing if the counters were switched out for a part of the call.
  void add_to(Record& record) const override;

 private:
  std::shared_ptr<const Source> source_;
  std::optional<system::Counters::Reading> first_;
  std::optional<system::Counters::Reading> last_;
};

}  // namespace opprof::cache
