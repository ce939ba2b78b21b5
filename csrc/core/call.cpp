#include "core/call.h"

namespace opprof {

inline Record* Call::find_record(const Description& description) {
  const Key key = description.key(device_id_, session_.options_.record_shape.get());
  if (const auto* known = thread_->records_.find(key)) return known->get();
  return session_.add_record(*thread_, key, description.shape);
}

Record* Call::record(const Description& description) {
  Record* const record = is_current() ? find_record(description) : nullptr;
  if (record == nullptr) return nullptr;

  const Ledger& ledger = thread_->ledger_;
  const int64_t children_ns = ledger.total_ns - before_.total_ns;
  const int64_t children_first_ns = ledger.first_runs_ns - before_.first_runs_ns;
  const int64_t own_host_ns = std::max<int64_t>(0, host_ns() - (ledger.occupied_ns - before_.occupied_ns));
  const int64_t own_self_ns = device_ == nullptr ? own_host_ns : device_ns_;
  const int64_t own_ns = own_self_ns + children_ns;
  int64_t self_ns = own_self_ns;
  int64_t program_ns = own_self_ns;

  // Runs that went through say nothing about a call that did not.
  const ExtraRuns* const extra = description.failed ? nullptr : extra_.get();
  if (extra != nullptr) {
    const int64_t runs = extra->timed.moments.runs.get() + 1;
    const int64_t mean_ns = (extra->timed.moments.sum_ns.get() + own_ns + (runs / 2)) / runs;
    self_ns = std::max<int64_t>(0, mean_ns - children_ns);
    if (!extra->followed_own_call) program_ns = std::max<int64_t>(0, extra->first_ns - children_first_ns);
    // Of all the executions, the first is the one that the program would have paid for.
    if (device_ == nullptr) thread_->extra_ns_.add(own_self_ns - program_ns);
  }

  record->update([&](Info& info) {
    Totals& totals = info.totals;
    if (totals.calls.get() == 0) {
      totals.first_ns.set(program_ns + children_first_ns);
      totals.first_at_ns.set(std::max<int64_t>(0, started_ns_ - session_.began_at_ns_.get()));
    }
    add(info, description.cost, {own_ns, self_ns + children_ns, self_ns, program_ns});
    if (extra != nullptr) {
      totals.warm_calls.add(1);
      info.spread.merge(extra->timed);
    }
    if (description.failed) totals.failed_calls.add(1);
    if (description.gil_was_taken) {
      totals.gil_calls.add(1);
      totals.gil_ns.add(self_ns);
    }
    if (device_ != nullptr) totals.host_ns.add(own_host_ns);
  });
  return record;
}

}  // namespace opprof
