#include "core/call/finished_call.h"

namespace opprof {
namespace {

// On an idle device the events also span the launch, so such a time says little about the kernel.
// The quickest launch is the measure: a full queue, or a first call, makes any launch slow.
bool is_bound_by_launch(int64_t device_ns, int64_t quickest_launch_ns) {
  // Past this, the host was waiting for the device rather than launching.
  constexpr int64_t kLongestLaunchNs = 250'000;
  return device_ns > 0 && device_ns < std::min(2 * quickest_launch_ns, kLongestLaunchNs);
}

}  // namespace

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
    if (totals.calls.get() == 0) {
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
    totals.least_host_ns.lower_to(host_ns);
    if (is_bound_by_launch(found.self_ns, totals.least_host_ns.get())) totals.launch_bound_calls.add(1);
  });
  if (track != nullptr) track->add_queued({record, at_ns + compile_ns, own_self_ns});
  return found;
}

}  // namespace opprof
