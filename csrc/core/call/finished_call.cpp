#include "core/call/finished_call.h"

namespace opprof {
namespace {

// The most of a call's time, averaged over its runs, for which the device can have waited for the host.
int64_t launch_ns_of(const FinishedCall& call, bool is_first) {
  // A library such as cuBLAS sets itself up in a first call, between the events, and that takes far longer.
  const bool may_set_up = is_first && !call.extra && call.cost.flops > 0;
  const int64_t own_ns =
      std::min({call.own_launch_ns, call.own_self_ns, may_set_up ? INT64_MAX : kLongestLaunchNs});
  if (!call.extra) return own_ns;
  return (call.extra->launch_ns + own_ns) / (call.extra->timed.moments.runs.get() + 1);
}

}  // namespace

bool FinishedCall::set_device_time(int64_t elapsed_ns) {
  // Two events with nothing between them lie a few microseconds apart.
  constexpr int64_t kShortestGapNs = 5'000;
  own_self_ns = elapsed_ns;
  if (!is_gap) return true;
  // The host may have slept before it launched the work.
  own_self_ns -= std::max<int64_t>(0, own_launch_ns - kLongestLaunchNs);
  return own_self_ns >= kShortestGapNs;
}

Times FinishedCall::times() const {
  const int64_t own_ns = own_self_ns + children_ns;
  int64_t self_ns = own_self_ns;
  int64_t program_ns = own_self_ns - lent_ns;
  if (extra) {
    const int64_t runs = extra->timed.moments.runs.get() + 1;
    const int64_t mean_ns = (extra->timed.moments.sum_ns.get() + own_ns + (runs / 2)) / runs;
    self_ns = std::max<int64_t>(0, mean_ns - children_ns);
    if (!extra->followed_own_call) program_ns = std::max<int64_t>(0, extra->first_ns - children_first_ns);
  }
  return {own_ns, self_ns + children_ns, self_ns, program_ns};
}

Times FinishedCall::add_to_record() const {
  const Times found = times();
  record->update([&](Statistics& statistics) {
    Totals& totals = statistics.totals;
    const bool is_first = totals.calls.get() == 0;
    if (is_first) {
      totals.first_ns.set(found.program_ns + children_first_ns + compile_ns);
      totals.first_at_ns.set(at_ns);
    }
    add_call(statistics, cost, found);
    if (extra) {
      totals.warm_calls.add(extra->are_warm ? 1 : 0);
      statistics.spread.merge(extra->timed);
    }
    if (failed) totals.failed_calls.add(1);
    if (gil_was_taken) {
      totals.gil_calls.add(1);
      totals.gil_ns.add(found.self_ns);
    }
    if (!is_on_device) return;
    totals.host_ns.add(host_ns);
    totals.compile_ns.add(compile_ns);
    const int64_t launch_ns = launch_ns_of(*this, is_first);
    totals.launch_bound_ns.add(launch_ns);
    if (launch_ns > 0 && 2 * launch_ns >= found.self_ns) totals.launch_bound_calls.add(1);
  });
  if (track != nullptr) track->add_queued({record, at_ns + compile_ns, own_self_ns});
  return found;
}

}  // namespace opprof
