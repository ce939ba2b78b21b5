#include "core/call.h"

namespace opprof {
namespace {

Key key_of(const Description& call, DeviceId device, bool with_shape) {
  const Cost cost = call.is_relay ? Cost{} : call.cost;
  const auto trait_if = [](bool condition, Key::Trait trait) { return condition ? unsigned{trait} : 0U; };
  Key key;
  key.shape_hash = with_shape && call.shape.rank >= 0 ? call.shape.hash() : 0;
  key.dtypes = call.dtypes;
  key.op = call.op;
  key.stack = call.stack;
  key.scope = call.scope;
  key.device = device;
  key.size_bits = static_cast<uint8_t>(bit_width(
      static_cast<uint64_t>(std::max<int64_t>(cost.bytes_in, 0) + std::max<int64_t>(cost.bytes_out, 0))));
  key.once = call.once;
  key.traits = static_cast<uint8_t>(
      trait_if(call.layout == Layout::kContiguous, Key::kContiguous) |
      trait_if(call.layout == Layout::kStrided, Key::kStrided) | trait_if(call.is_relay, Key::kRelay) |
      trait_if(cost.has_bytes_in(), Key::kHasBytesIn) | trait_if(cost.has_bytes_out(), Key::kHasBytesOut) |
      trait_if(cost.has_flops(), Key::kHasFlops));
  return key;
}

}  // namespace

inline Record* Call::find_record(const Description& description) {
  const Key key = key_of(description, device_id_, session_.options_.record_shape.get());
  if (const auto* known = thread_->records_.find(key)) return known->get();
  return session_.add_record(*thread_, key, description.shape);
}

void Call::record(const Description& description) {
  if (!is_current()) return;
  Record* const record = find_record(description);
  if (record == nullptr) return;

  Ledger& ledger = thread_->ledger_;
  const int64_t children_ns = ledger.total_ns - before_.total_ns;
  const int64_t own_host_ns = std::max<int64_t>(0, host_ns() - (ledger.occupied_ns - before_.occupied_ns));
  const int64_t own_self_ns = device_.is_host() ? own_host_ns : device_ns_;
  const int64_t own_ns = own_self_ns + children_ns;
  int64_t self_ns = own_self_ns;
  int64_t program_ns = own_self_ns;
  const int64_t children_first_ns = ledger.first_runs_ns - before_.first_runs_ns;

  // Runs that went through say nothing about a call that did not.
  const ExtraRuns* const extra = description.failed ? nullptr : extra_.get();
  if (extra != nullptr) {
    const int64_t runs = extra->timed.moments.runs.get() + 1;
    const int64_t mean_ns = (extra->timed.moments.sum_ns.get() + own_ns + (runs / 2)) / runs;
    self_ns = std::max<int64_t>(0, mean_ns - children_ns);
    if (!extra->followed_own_call) program_ns = std::max<int64_t>(0, extra->first_ns - children_first_ns);
    // Of all the executions, the first is the one that the program would have paid for.
    if (device_.is_host()) thread_->extra_ns_.add(own_self_ns - program_ns);
  }

  ledger.calls += 1;
  ledger.total_ns += self_ns;
  ledger.first_runs_ns += program_ns;

  record->update([&](Info& info) {
    Totals& totals = info.totals;
    if (totals.calls.get() == 0) {
      totals.first_ns.set(program_ns + children_first_ns);
      totals.first_at_ns.set(started_ns_ - session_.began_at_ns_.get());
    }
    totals.calls.add(1);
    totals.total_ns.add(self_ns + children_ns);
    totals.self_ns.add(self_ns);
    totals.program_ns.add(program_ns);
    // The key's traits say which of these mean anything.
    totals.bytes_in.add(std::max<int64_t>(description.cost.bytes_in, 0));
    totals.bytes_out.add(std::max<int64_t>(description.cost.bytes_out, 0));
    totals.flops.add(std::max(description.cost.flops, 0.0));
    info.spread.add(own_ns);
    if (extra != nullptr) {
      totals.warm_calls.add(1);
      info.spread.merge(extra->timed);
    }
    if (description.failed) totals.failed_calls.add(1);
    if (description.gil_was_taken) {
      totals.gil_calls.add(1);
      totals.gil_ns.add(self_ns);
    }
    if (!device_.is_host()) totals.host_ns.add(own_host_ns);
  });
}

}  // namespace opprof
