// Timing calls through the C API.
#include "api/api_thread.h"
#include "api/cache.h"
#include "costs/operand.h"

namespace opprof::api {
namespace {

class CallbackRepeater final : public Repeater {
 public:
  CallbackRepeater(const opprof_repeater& callbacks, NoRerunReason& once)
      : callbacks_(callbacks), once_(once) {}

  uint64_t rerun_key() const override { return callbacks_.variety; }
  bool can_follow_own_call() const override { return callbacks_.can_follow_own_call != 0; }
  bool open() override { return ask(callbacks_.open, NoRerunReason::kScratch); }
  bool prepare_run() override { return ask(callbacks_.prepare, NoRerunReason::kScratch); }
  bool run() override { return ask(callbacks_.run, NoRerunReason::kRaised); }
  void discard_result() override { tell(callbacks_.discard); }
  void close() override { tell(callbacks_.close); }

 private:
  bool ask(int (*callback)(void*), NoRerunReason if_refused) {
    if (callback == nullptr || callback(callbacks_.data) != 0) return true;
    once_ = if_refused;
    return false;
  }

  void tell(void (*callback)(void*)) const {
    if (callback != nullptr) callback(callbacks_.data);
  }

  const opprof_repeater& callbacks_;
  NoRerunReason& once_;
};

void repeat(opprof_call* open, const opprof_repeater* callbacks, void (Call::*when)(Repeater&)) {
  if (open == nullptr || !open->call || callbacks == nullptr || callbacks->run == nullptr) return;
  if (open->once == NoRerunReason::kUnsafe) open->once = NoRerunReason::kNo;
  if (open->once != NoRerunReason::kNo) return;
  // What the extra runs of a possible relay call must not become rows.
  const Ownership hides_ops(open->thread->state().owners(), Owners::kAnyCaller, true);
  CallbackRepeater repeater(*callbacks, open->once);
  try {
    ((*open->call).*when)(repeater);
  } catch (const std::exception&) {
    open->once = NoRerunReason::kRaised;
  }
}

void set_queue(opprof_call& open, const Queue& queue) {
  try {
    if (queue.device->is_capturing(queue.stream)) {
      open.once = NoRerunReason::kCapture;
      open.is_captured = true;
      return;
    }
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the first stamp fails too, and says so
  }
  open.call->time_on(queue,
                     (open.how & OPPROF_ONLY_WAITS) != 0 ? Call::Timing::kWaiting : Call::Timing::kAlways);
}

[[gnu::noinline]] void note_inner_work(Call* owner, unsigned how, opprof_device gpu, Stream stream) {
  if (owner == nullptr || (how & OPPROF_ONLY_WAITS) != 0 || !is_gpu(gpu)) return;
  const Queue queue = queue_of(gpu, stream).value();
  try {
    if (!queue.device->is_capturing(stream)) owner->note_device_work(queue);
  } catch (const DeviceError& error) {
    Session::instance().note_failure(queue.device->name(), error.what());
  }
}

[[gnu::noinline]] void prepare_unusual_call(opprof_call& open, opprof_device gpu, Stream stream) {
  if ((open.how & OPPROF_MAY_RELAY) != 0) open.call->await_children();
  if ((open.how & OPPROF_COUNTS_FAULTS) != 0) open.call->watch_page_faults();
  if (is_gpu(gpu)) set_queue(open, queue_of(gpu, stream).value());
}

[[gnu::always_inline]] inline void close(opprof_call& open) {
  if (open.thread->owner == &open) open.thread->owner = nullptr;
  open.ownership.reset();
  open.call.reset();
  open.aside.reset();
  open.thread->give_back(open);
}

[[gnu::noinline]] void close_abandoned(opprof_call& open) {
  open.has_ended_elsewhere.set(false);
  if (open.is_quick && !open.has_stopped) open.quick.stop(open.thread->state());
  close(open);
}

[[gnu::noinline]] opprof_call* open_call(Session& session, unsigned how, opprof_device gpu, Stream stream) {
  ApiThread& thread = ApiThread::current();
  if (thread.owner != nullptr && thread.owner->has_ended_elsewhere.get()) close_abandoned(*thread.owner);
  Owners& owners = thread.state().owners();
  Embedder* const embedder = session.embedder();
  const Embedder::Surroundings around =
      embedder != nullptr ? embedder->look_around() : Embedder::Surroundings{};
  const bool is_aside = (how & OPPROF_ASIDE) != 0;
  if (!is_aside && (around.is_owned || owners.hides_everything())) {
    if (gpu != 0)
      note_inner_work(thread.owner != nullptr && thread.owner->call ? &*thread.owner->call : around.owner,
                      how, gpu, stream);
    return nullptr;
  }

  opprof_call& open = thread.take_call();
  try {
    open.how = how;
    open.is_quick = false;
    open.synced_ns = 0;
    open.once = NoRerunReason::kUnsafe;
    open.has_started = open.has_stopped = open.is_captured = false;
    if (is_aside) {
      open.aside.emplace(thread.state());
    } else {
      open.call.emplace(thread.state());
      const Scope* const scope = Scope::later_of(around.scope, thread.state().scope());
      open.scope = scope != nullptr ? scope->id(session) : 0;
      if ((how & ~unsigned{OPPROF_ASSISTS}) != 0 || gpu != 0) prepare_unusual_call(open, gpu, stream);
    }
  } catch (const std::exception&) {
    close(open);
    throw;
  }
  if ((how & OPPROF_MAY_RELAY) == 0) {
    open.ownership.emplace(owners, Owners::kAnyCaller, true);
    if (thread.owner == nullptr) thread.owner = &open;
  }
  return &open;
}

[[gnu::always_inline]] inline void start(opprof_call& open) {
  if (open.call && !std::exchange(open.has_started, true)) open.call->start();
}

[[gnu::always_inline]] inline void stop(opprof_call& open) {
  if (open.is_quick) {
    if (!std::exchange(open.has_stopped, true)) open.is_current = open.quick.stop(open.thread->state());
  } else if (open.has_started && !std::exchange(open.has_stopped, true)) {
    open.call->stop();
  }
}

Cost cost_of(const opprof_work& work) {
  return {work.bytes_in, work.bytes_out, work.flops >= 0 ? work.flops : Cost::kUnknown};
}

StackId python_stack(const Session& session, int depth) {
  Embedder* const embedder = session.embedder();
  return embedder != nullptr && depth > 0 ? embedder->find_stack(depth) : 0;
}

[[gnu::always_inline]] inline void place(Description& description, const opprof_call& open,
                                         const opprof_work& work) {
  Session& session = open.thread->state().session();
  const int depth = session.options().stack_depth.get();
  const bool has_place = work.place.epoch == session.epoch();
  if (work.source != 0 && depth > 0) {
    description.stack = open.thread->stack_of(work.source);
  } else {
    description.stack = has_place ? work.place.stack : python_stack(session, depth);
  }
  description.scope = has_place ? work.place.scope : open.scope;
  if (work.subscope != 0) description.scope = open.thread->scope_of(work.subscope, description.scope);
}

[[gnu::always_inline]] inline Description describe(const opprof_call& open, const opprof_work& work) {
  Description description;
  description.op = work.op;
  description.labels = work.labels;
  for (const DtypeId dtype : work.dtypes) {
    if (dtype != 0) description.dtypes.add(dtype);
  }
  if (work.layout <= OPPROF_STRIDED) description.layout = static_cast<Layout>(work.layout);
  if (work.dims != nullptr && work.rank <= kMaxRank)
    description.shape = {work.dims, work.rank, work.is_mnk != 0};
  place(description, open, work);
  description.failed = work.failed != 0;
  description.assists = (open.how & OPPROF_ASSISTS) != 0;
  description.is_relay = open.call->has_children();
  // Bytes over the time of a capture would be a false rate.
  if (!description.is_relay && !description.failed && !open.is_captured) {
    description.cost = cost_of(work);
  }
  if (!description.is_relay && open.thread->state().session().options().wants_extra_runs()) {
    const bool is_stated = work.once != OPPROF_ONCE_DEFAULT && work.once <= OPPROF_ONCE_CAPTURE;
    description.once = is_stated ? static_cast<NoRerunReason>(work.once) : open.once;
  }
  return description;
}

void add_counters(Record& record, const opprof_call& open, const opprof_work& work) {
  for (size_t at = 0; at < work.count_size; ++at) {
    if (work.counts[at].counter != 0) record.add_counter(work.counts[at].counter, work.counts[at].amount);
  }
  if (!open.has_started || (open.synced_ns == 0 && (open.how & OPPROF_ASSISTS) == 0)) return;
  static const CounterId work_counter = Session::instance().intern_counter("work_ns");
  static const CounterId wait_counter = Session::instance().intern_counter("wait_ns");
  const Call& call = *open.call;
  const int64_t span_ns = call.elapsed_ns();
  const int64_t wait_ns =
      open.synced_ns != 0 ? std::clamp<int64_t>(call.ended_ns() - open.synced_ns, 0, span_ns) : 0;
  record.add_counter(work_counter, span_ns - wait_ns);
  record.add_counter(wait_counter, wait_ns);
}

[[gnu::noinline]] Record* record(opprof_call& open, const opprof_work& work) {
  const Description description = describe(open, work);
  Call& call = *open.call;
  Record* record = call.is_plain() && !description.failed && !description.assists
                       ? call.known_record(description)
                       : nullptr;
  if (record != nullptr) {
    call.record_again(*record, description.cost);
  } else {
    record = call.record(description);
  }
  const bool has_counters = work.count_size != 0 || open.synced_ns != 0 || description.assists;
  if (record != nullptr && has_counters) add_counters(*record, open, work);
  if (work.loops != nullptr && record != nullptr && !description.is_relay && !description.failed) {
    ThreadState& thread = open.thread->state();
    if (thread.session().options().record_cache.get()) model_cache(thread, *record, *work.loops);
  }
  return record;
}

// Null if the call cannot be a quick one.
[[gnu::always_inline]] inline opprof_call* begin_quickly(Session& session) {
  ApiThread& thread = ApiThread::current();
  ThreadState& state = thread.state();
  // A GPU op inside it must be able to make it a device's call.
  if (!QuickCall::is_possible(state) || state.owners().has_owner() || has_gpus.get()) return nullptr;
  const Scope* scope = state.scope();
  if (Embedder* const embedder = session.embedder()) {
    const Embedder::Surroundings around = embedder->look_around();
    if (around.is_owned) return nullptr;
    scope = Scope::later_of(around.scope, scope);
  }
  const ScopeId scope_id = scope != nullptr ? scope->id(session) : 0;
  opprof_call& open = thread.take_call();
  open.scope = scope_id;
  open.is_quick = true;
  open.has_stopped = false;
  open.synced_ns = 0;
  open.ownership.emplace(state.owners(), Owners::kAnyCaller, true);
  thread.owner = &open;
  open.quick.start(state);
  return &open;
}

[[gnu::noinline]] Record* record_in_full(opprof_call& open, const opprof_work& work) {
  open.how = 0;
  open.once = NoRerunReason::kUnsafe;
  open.is_captured = false;
  open.has_started = true;
  open.call.emplace(open.thread->state());
  open.call->set_measured_time(queue_of(kHostDevice, nullptr).value(), open.quick.started_ns(),
                               open.quick.elapsed_ns());
  return record(open, work);
}

[[gnu::always_inline]] inline void end_quickly(opprof_call& open, const opprof_work* work) {
  ThreadState& state = open.thread->state();
  if (!open.is_current || work == nullptr) return;
  Session& session = state.session();
  const Options& options = session.options();
  if (options.record_shape.get() || work->failed != 0 || work->count_size != 0 || open.synced_ns != 0) {
    record_in_full(open, *work);
    return;
  }
  const int depth = options.stack_depth.get();
  const bool has_place = work->place.epoch == session.epoch();
  const StackId stack = has_place ? work->place.stack : work->source != 0 ? 0 : python_stack(session, depth);
  const Cost cost = cost_of(*work);
  const SeenWork::Signature signature(*work, cost, stack, has_place ? work->place.scope : open.scope, state);
  SeenWork& seen = open.thread->seen.slot_for(signature);
  if (seen.signature == signature) {
    open.quick.record(state, *seen.record, cost);
  } else if (Record* const found = record_in_full(open, *work)) {
    seen = {signature, found};
  }
}

// Its thread may be gone, or in the middle of another call.
[[gnu::noinline]] void drop_foreign(opprof_call* open) {
  if (open->ownership) {
    // Only that thread may give up the ownership, which it does at its next call.
    open->has_ended_elsewhere.set(true);
    return;
  }
  open->call->abandon();
  delete open;
}

}  // namespace
}  // namespace opprof::api

using namespace opprof;
using namespace opprof::api;

opprof_call* opprof_open_call(unsigned how, opprof_device gpu, void* stream) {
  Session* const session = session_if_recording();
  return session == nullptr ? nullptr : guarded([&] { return open_call(*session, how, gpu, stream); });
}

opprof_call* opprof_begin(unsigned how) {
  Session* const session = session_if_recording();
  if (session == nullptr) return nullptr;
  opprof_call* open = how == 0 ? guarded([&] { return begin_quickly(*session); }) : nullptr;
  if (open != nullptr) return open;
  open = opprof_open_call(how, 0, nullptr);
  opprof_start_call(open);
  return open;
}

void opprof_start_call(opprof_call* call) {
  if (call != nullptr) guarded([&] { start(*call); });
}

void opprof_stop_call(opprof_call* call) {
  if (call != nullptr && ApiThread::is_own(*call)) guarded([&] { stop(*call); });
}

void opprof_sync(opprof_call* call) {
  if (call != nullptr) call->synced_ns = opprof_now_ns();
}

void opprof_repeat_before(opprof_call* call, const opprof_repeater* repeater) {
  repeat(call, repeater, &Call::repeat_before);
}

void opprof_repeat_after(opprof_call* call, const opprof_repeater* repeater) {
  repeat(call, repeater, &Call::repeat_after);
}

int opprof_has_children(const opprof_call* call) {
  return call != nullptr && ApiThread::is_own(*call) && call->call && call->call->has_children() ? 1 : 0;
}

void opprof_end(opprof_call* call, const opprof_work* work) {
  if (call == nullptr) return;
  if (!ApiThread::is_own(*call)) {
    drop_foreign(call);
    return;
  }
  guarded([&] {
    stop(*call);
    if (call->is_quick) {
      end_quickly(*call, work);
    } else if (work != nullptr && call->has_started) {
      record(*call, *work);
    }
  });
  close(*call);
}

void opprof_add_time(const opprof_work* work, opprof_device device, int64_t start_ns, int64_t elapsed_ns) {
  const std::optional<Queue> queue =
      session_if_recording() != nullptr ? queue_of(device, nullptr) : std::nullopt;
  opprof_call* const call = queue && elapsed_ns >= 0 ? opprof_open_call(0, 0, nullptr) : nullptr;
  if (call == nullptr) return;
  guarded([&] {
    call->call->set_measured_time(*queue, start_ns >= 0 ? start_ns : opprof_now_ns() - elapsed_ns,
                                  elapsed_ns);
    call->has_started = call->has_stopped = true;
  });
  opprof_end(call, work);
}

void opprof_add_counts(const opprof_work* work) {
  opprof_call* const call = work != nullptr ? opprof_open_call(OPPROF_ASSISTS, 0, nullptr) : nullptr;
  if (call == nullptr) return;
  guarded([&] { record(*call, *work); });
  close(*call);
}

void opprof_run(const opprof_work* work, void (*run)(void*), void* data, const opprof_repeater* repeater) {
  // A C++ engine's op may throw.
  std::unique_ptr<opprof_call, void (*)(opprof_call*)> call(
      opprof_open_call(0, 0, nullptr), [](opprof_call* left) { opprof_end(left, nullptr); });
  opprof_repeat_before(call.get(), repeater);
  opprof_start_call(call.get());
  run(data);
  opprof_stop_call(call.get());
  opprof_repeat_after(call.get(), repeater);
  opprof_end(call.release(), work);
}

void opprof_open_scope(const char* name) {
  guarded([&] {
    Embedder* const embedder = Session::instance().embedder();
    ThreadState::current().open_scope(embedder != nullptr ? embedder->look_around().scope : nullptr,
                                      text_of(name));
  });
}

void opprof_close_scope() {
  guarded([] { ThreadState::current().close_scope(); });
}

opprof_place opprof_here() {
  Session* const session = session_if_recording();
  if (session == nullptr) return {};
  return guarded([&] {
    const uint32_t epoch = session->epoch();
    Embedder* const embedder = session->embedder();
    const Scope* const scope = Scope::later_of(embedder != nullptr ? embedder->look_around().scope : nullptr,
                                               ApiThread::current().state().scope());
    return opprof_place{epoch, python_stack(*session, session->options().stack_depth.get()),
                        scope != nullptr ? scope->id(*session) : 0};
  });
}
