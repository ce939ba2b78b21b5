#include "core/profiler_time.h"

#include <algorithm>

namespace opprof {

ProfilerTime::ProfilerTime(ThreadState& thread)
    : thread_(thread), occupied_before_ns_(thread.ledger_.occupied_ns) {
  if (thread.epoch_ != thread.session_.epoch()) thread.session_.join(thread);
  epoch_ = thread.epoch_;
  extra_before_ns_ = thread.extra_ns_.get();
  began_ns_ = thread_.session_.recorded_ns();
}

ProfilerTime::~ProfilerTime() {
  if (epoch_ != thread_.session_.epoch()) return;
  // Set, not added to, so that an aside inside this one counts once.
  const int64_t span_ns = thread_.session_.recorded_ns() - began_ns_;
  thread_.extra_ns_.set(extra_before_ns_ + span_ns);
  thread_.ledger_.occupied_ns = std::max(thread_.ledger_.occupied_ns, occupied_before_ns_ + span_ns);
}

}  // namespace opprof
