#include "cache_model/meter.h"

#include "cache_model/per_thread.h"
#include "cache_model/setup.h"

namespace opprof::cache {
namespace {

struct ThreadCounters {
  explicit ThreadCounters(Session& session)
      : source(std::make_shared<HardwareMeter::Source>(session, system::miss_events())) {
    // Even if no op is modelled, the file then has its section.
    geometry_in_force();
    if (source->ids.empty()) note_no_counters(source->counters.failure());
  }

  std::shared_ptr<const HardwareMeter::Source> source;
};

std::unique_ptr<Meter> start_meter(Session& session) {
  const auto& source = of_this_thread<ThreadCounters>(session).source;
  return source->ids.empty() ? nullptr : std::make_unique<HardwareMeter>(source);
}

[[gnu::constructor]] void install_meter() { Meter::start = start_meter; }

}  // namespace

HardwareMeter::Source::Source(Session& session, const std::vector<system::CounterEvent>& events)
    : counters(events), calls(session.intern_counter("hardware_calls")) {
  for (const system::CounterEvent& event : counters.events())
    ids.push_back(session.intern_counter(event.name));
}

void HardwareMeter::add_to(Record& record) const {
  if (!first_ || !last_ || first_->idle_ns != last_->idle_ns) return;
  record.add_counter(source_->calls, 1);
  for (size_t at = 0; at < source_->ids.size(); ++at) {
    record.add_counter(source_->ids[at], static_cast<int64_t>(last_->counts.at(at) - first_->counts.at(at)));
  }
}

}  // namespace opprof::cache
