// Calls that go straight to the record of an earlier one.
#include <cstring>
#include <new>

#include "api/recording.h"

namespace opprof::api {
namespace {

static_assert(sizeof(Description) <= sizeof(opprof_known_call::description));

class Repeat {
 public:
  Repeat(ThreadState& thread, const opprof_known_call& known, bool may_relay)
      : thread_(thread),
        record_(static_cast<Record*>(known.record)),
        bookkeeping_(thread),
        ownership_(thread.owners(), Owners::kAnyCaller, !may_relay) {
    // A model's weights have pushed the record out of every cache. It comes back while the op runs.
    record_->prefetch();
    std::memcpy(static_cast<void*>(&description_), known.description, sizeof(description_));
    quick_.start(thread);
  }

  void stop() {
    if (!std::exchange(has_stopped_, true)) is_current_ = quick_.stop(thread_);
  }

  // Null if the call was left out.
  Record* record(bool failed, bool waited_for_gil) {
    if (!is_current_) return nullptr;
    const bool is_relay = quick_.has_children(thread_);
    if (failed || waited_for_gil || is_relay != description_.is_relay) {
      return guarded([&] { return record_in_full(failed, waited_for_gil, is_relay); });
    }
    if (is_relay) {
      quick_.record_relay(thread_, *record_);
    } else {
      quick_.record(thread_, *record_, description_.cost);
    }
    return record_;
  }

 private:
  [[gnu::noinline]] Record* record_in_full(bool failed, bool waited_for_gil, bool is_relay) {
    description_.failed = failed;
    description_.gil_was_taken = waited_for_gil;
    description_.is_relay = is_relay;
    if (failed || is_relay) description_.cost = {};
    if (failed) {
      description_.shape = {};
      description_.layout = Layout::kUnknown;
    }
    Record* found = nullptr;
    quick_.finish_as_call(thread_, [&](Call& call) { found = call.record(description_); });
    return found;
  }

  ThreadState& thread_;
  Record* record_;
  QuickCall::Bookkeeping bookkeeping_;
  Ownership ownership_;
  Description description_;
  QuickCall quick_;
  bool has_stopped_ = false;
  bool is_current_ = false;
};

static_assert(sizeof(Repeat) <= sizeof(opprof_repeat));

Repeat& repeat_in(opprof_repeat* room) { return *std::launder(reinterpret_cast<Repeat*>(room)); }

}  // namespace

void remember(opprof_known_call& known, Record& record, Description description) {
  known.record = &record;
  description.gil_was_taken = false;
  if (description.shape.rank >= 0) description.shape = record.shape();
  std::memcpy(known.description, &description, sizeof(description));
}

}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

void opprof_look_around(opprof_surroundings* found) {
  *found = {};
  Session* const session = session_if_recording();
  if (session == nullptr) return;
  guarded([&] {
    ThreadState& thread = ApiThread::current().state();
    Embedder* const embedder = session->embedder();
    const Embedder::Surroundings around =
        embedder != nullptr ? embedder->look_around() : Embedder::Surroundings{};
    const Scope* const scope = Scope::later_of(around.scope, thread.scope());
    const Options& options = session->options();
    // A GPU op inside a call must be able to make it a device's call.
    const bool can_repeat = QuickCall::is_possible(thread, true) && !around.is_owned &&
                            !thread.owners().has_owner() && !options.wants_extra_runs() && !has_gpus.get();
    *found = {can_repeat ? &thread : nullptr,
              thread.table_id(),
              session->epoch(),
              scope != nullptr ? scope->id(*session) : 0,
              opprof_wants(),
              static_cast<uint32_t>(options.stack_depth.get())};
  });
}

uint32_t opprof_scope_below(uint32_t scope, opprof_subscope subscope) {
  return subscope == 0 ? scope : guarded([&] { return ApiThread::current().scope_of(subscope, scope); });
}

void opprof_end_in_detail(opprof_call* call, const opprof_work* work, opprof_details* details) {
  details->known.record = nullptr;
  if (call != nullptr && ApiThread::is_own(*call)) call->details = details;
  opprof_end(call, work);
}

void opprof_begin_repeat(opprof_repeat* repeat, void* thread, const opprof_known_call* known,
                         bool may_relay) {
  new (repeat) Repeat(*static_cast<ThreadState*>(thread), *known, may_relay);
}

void opprof_stop_repeat(opprof_repeat* repeat) { repeat_in(repeat).stop(); }

void opprof_end_repeat(opprof_repeat* repeat, opprof_outcome outcome, bool waited_for_gil,
                       const opprof_count* counts, size_t count_size) {
  Repeat& call = repeat_in(repeat);
  call.stop();
  Record* const record =
      outcome != OPPROF_DROPPED ? call.record(outcome == OPPROF_RAISED, waited_for_gil) : nullptr;
  if (record != nullptr && count_size != 0) guarded([&] { add_counts(*record, counts, count_size); });
  call.~Repeat();
}
