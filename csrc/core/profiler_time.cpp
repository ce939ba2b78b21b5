#include "core/profiler_time.h"

#include <algorithm>

namespace opprof {
namespace {

thread_local Depth profiler_allocations;

}  // namespace

ProfilerTime::ProfilerTime(ThreadState& thread, Kind kind)
    : thread_(thread), occupied_before_ns_(thread.ledger_.occupied_ns) {
  if (thread.epoch_ != thread.session_.epoch()) thread.session_.join(thread);
  if (kind == Kind::kExtraWork) extra_work_.emplace(thread.extra_work_);
  epoch_ = thread.epoch_;
  extra_before_ns_ = thread.extra_ns_.get();
  import_before_ns_ = thread.import_ns_.get();
  began_ns_ = thread.session_.recorded_ns();
}

ProfilerTime::~ProfilerTime() {
  if (epoch_ != thread_.session_.epoch()) return;
  // The sums are set, not added to, so that a nested block counts once.
  const int64_t span_ns = thread_.session_.recorded_ns() - began_ns_;
  const int64_t extra_ns = extra_work_ ? span_ns : thread_.extra_ns_.get() - extra_before_ns_;
  thread_.extra_ns_.set(extra_before_ns_ + extra_ns);
  thread_.import_ns_.set(import_before_ns_ + span_ns - extra_ns);
  thread_.ledger_.occupied_ns = std::max(thread_.ledger_.occupied_ns, occupied_before_ns_ + span_ns);
}

ProfilerAllocations::ProfilerAllocations() noexcept : entered_(profiler_allocations) {}

bool ProfilerAllocations::is_active() noexcept { return profiler_allocations > 0; }

}  // namespace opprof
