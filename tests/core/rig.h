// A started session on a fake clock, and the calls that an adapter would make on it.
#pragma once

#include <stdexcept>

#include "checks.h"
#include "device/cpu_device.h"
#include "fakes.h"

namespace opprof::testing {

inline int64_t sum_of(const Snapshot& snapshot, SingleWriter<int64_t> Totals::* figure) {
  int64_t sum = 0;
  for (const SavedRecord& record : snapshot.records) sum += (record.totals.*figure).get();
  return sum;
}

struct Rig {
  explicit Rig(int64_t clock_cost_ns = 0) : clock(clock_cost_ns) { session.start(); }

  Description op(const std::string& name, Cost cost = {}) {
    Description description;
    description.op = session.intern_op({name, ""});
    description.cost = cost;
    return description;
  }

  Description relay(const std::string& name) {
    Description description = op(name);
    description.is_relay = true;
    return description;
  }

  Record* run_around(const Description& description, const std::function<void()>& body) {
    Call call(thread);
    call.start();
    body();
    call.stop();
    return call.record(description);
  }

  Record* run_on(ThreadState& state, const Description& description, int64_t ns) {
    Call call(state);
    take(call, ns);
    return call.record(description);
  }

  Record* run(const Description& description, int64_t ns) { return run_on(thread, description, ns); }

  Record* run_repeated(const Description& description, int64_t own_ns, Repeater& repeater) {
    Call call(thread);
    call.repeat_before(repeater);
    take(call, own_ns);
    call.repeat_after(repeater);
    return call.record(description);
  }

  void take(Call& call, int64_t ns) {
    call.start();
    clock.advance(ns);
    call.stop();
  }

  void repeat(int warmup, int rerun) {
    session.options().warmup.set(warmup);
    session.options().rerun.set(rerun);
  }

  // The one record of an op.
  SavedRecord saved(const std::string& name) {
    std::vector<SavedRecord> found;
    for (SavedRecord& record : session.snapshot().records) {
      if (record.op.name == name) found.push_back(std::move(record));
    }
    if (found.size() != 1) throw std::logic_error(std::to_string(found.size()) + " records of " + name);
    return found[0];
  }

  Totals totals(const std::string& name) { return saved(name).totals; }
  ThreadSummary summary() { return session.snapshot().threads.at(0); }

  // The wall time that the program would have taken unprofiled.
  int64_t program_wall_ns() { return summary().wall_ns - summary().extra_ns; }

  FakeClock clock;
  CpuDevice host{clock};
  Session session{clock, host};
  ThreadState thread{session};
};

}  // namespace opprof::testing
