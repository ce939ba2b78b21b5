// What the C API keeps for each thread.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "api/boundary.h"
#include "api/seen_work.h"
#include "core/call/quick_call.h"
#include "core/profiler_time.h"
#include "core/scope_times.h"
#include "opprof_repeats.h"
#include "opprof_slot_table.hpp"

namespace opprof::api {
class ApiThread;
}

// A thread reuses these, so that a call allocates nothing.
struct opprof_call {
  opprof::api::ApiThread* thread = nullptr;
  uint64_t thread_serial = 0;
  opprof::SingleWriter<bool> has_ended_elsewhere;
  opprof_call* next_spare = nullptr;
  bool is_quick = false;
  opprof::QuickCall quick;
  std::optional<opprof::Call> call;  // a quick one gets it only if it turns out to need it
  std::optional<opprof::Ownership> ownership;
  std::optional<opprof::ProfilerTime> profiler_time;
  opprof_details* details = nullptr;  // only while it ends
  opprof::ScopeId scope = 0;
  int64_t wait_began_ns = 0;
  unsigned how = 0;
  opprof::NoRerunReason no_rerun_reason = opprof::NoRerunReason::kNo;
  bool has_started = false;
  bool has_stopped = false;
  bool is_captured = false;
  bool is_current = false;  // whether a quick one stopped in the session that it began in
};

namespace opprof::api {

class ApiThread {
 public:
  static ApiThread& current() { return current_ != nullptr ? *current_ : make(); }
  // Compares serials: the call's thread may have ended, and a new ApiThread may have its address.
  static bool is_own(const opprof_call& call) {
    return current_ != nullptr && current_->serial_ == call.thread_serial;
  }

  ThreadState& state() const { return state_; }

  opprof_call& take_call() {
    if (spare_ == nullptr) add_spare();
    return *std::exchange(spare_, spare_->next_spare);
  }

  void give_back(opprof_call& call) { call.next_spare = std::exchange(spare_, &call); }

  // Turns the C API's permanent ids into this epoch's.
  StackId stack_of(opprof_source source) { return resolve({source, kNoScope}); }
  ScopeId scope_of(opprof_subscope subscope, ScopeId outer) { return resolve({subscope, outer}); }

  // The call that owns the work, if it came through the C API.
  opprof_call* owner = nullptr;

  // One for each scope that the thread has open; null past the greatest depth.
  std::vector<std::unique_ptr<ScopeTimes::Timer>> scope_timers;

  SlotTable<SeenWork, 512> seen;

 private:
  static constexpr ScopeId kNoScope = UINT32_MAX;

  struct Name {
    uint32_t id;
    ScopeId outer;

    uint64_t hash() const { return mix(id, outer); }
    bool operator==(const Name& other) const { return id == other.id && outer == other.outer; }
  };

  explicit ApiThread(ThreadState& state);
  static ApiThread& make();
  void add_spare();

  uint32_t resolve(const Name& name) {
    const uint32_t* known = epoch_ == state_.session().epoch() ? resolved_.find(name) : nullptr;
    return known != nullptr ? *known : learn(name);
  }
  uint32_t learn(const Name& name);

  static inline thread_local ApiThread* current_ = nullptr;

  ThreadState& state_;
  uint64_t serial_;
  opprof_call* spare_ = nullptr;
  FlatMap<Name, uint32_t> resolved_;
  uint32_t epoch_ = 0;
};

}  // namespace opprof::api
