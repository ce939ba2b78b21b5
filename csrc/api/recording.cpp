#include "api/recording.h"

#include "api/cache.h"
#include "costs/operand.h"

namespace opprof::api {
namespace {

[[gnu::always_inline]] inline void set_stack_and_scope(Description& description, const opprof_call& open,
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
    description.shape = {work.dims, work.rank, work.is_mnk != 0 ? Shape::kMnk : Shape::kPlain};
  if (open.details != nullptr) {
    description.shape.kind = static_cast<uint8_t>(open.details->shape_kind);
    description.gil_was_taken = open.details->waited_for_gil;
  }
  set_stack_and_scope(description, open, work);
  description.failed = work.failed != 0;
  description.assists = (open.how & OPPROF_ASSISTS) != 0;
  description.is_relay = open.call->has_children();
  // Bytes over the time of a capture would be a false rate.
  if (!description.is_relay && !description.failed && !open.is_captured) {
    description.cost = cost_of(work);
  }
  if (!description.is_relay && open.thread->state().session().options().wants_extra_runs()) {
    const bool is_stated = work.once != OPPROF_ONCE_DEFAULT && work.once <= OPPROF_ONCE_CAPTURE;
    description.once = is_stated ? static_cast<NoRerunReason>(work.once) : open.no_rerun_reason;
  }
  return description;
}

void add_counters(Record& record, const opprof_call& open, const opprof_work& work) {
  add_counts(record, work.counts, work.count_size);
  if (!open.has_started || (open.wait_began_ns == 0 && (open.how & OPPROF_ASSISTS) == 0)) return;
  static const CounterId work_counter = Session::instance().intern_counter("work_ns");
  static const CounterId wait_counter = Session::instance().intern_counter("wait_ns");
  const Call& call = *open.call;
  const int64_t span_ns = call.elapsed_ns();
  const int64_t wait_ns =
      open.wait_began_ns != 0 ? std::clamp<int64_t>(call.ended_ns() - open.wait_began_ns, 0, span_ns) : 0;
  record.add_counter(work_counter, span_ns - wait_ns);
  record.add_counter(wait_counter, wait_ns);
}

}  // namespace

[[gnu::noinline]] Record* record(opprof_call& open, const opprof_work& work) {
  const Description description = describe(open, work);
  Call& call = *open.call;
  Record* record =
      call.is_plain() && !description.failed && !description.assists && !description.gil_was_taken
          ? call.known_record(description)
          : nullptr;
  if (record != nullptr) {
    call.record_again(*record, description.cost);
  } else {
    record = call.record(description);
  }
  if (record != nullptr && open.details != nullptr) remember(open.details->known, *record, description);
  const bool has_counters = work.count_size != 0 || open.wait_began_ns != 0 || description.assists;
  if (record != nullptr && has_counters) add_counters(*record, open, work);
  if (work.loops != nullptr && record != nullptr && !description.is_relay && !description.failed) {
    ThreadState& thread = open.thread->state();
    if (thread.session().options().record_cache.get()) model_cache(thread, *record, *work.loops);
  }
  return record;
}

[[gnu::noinline]] Record* record_in_full(opprof_call& open, const opprof_work& work) {
  open.how = 0;
  open.no_rerun_reason = NoRerunReason::kUnsafe;
  open.is_captured = false;
  open.has_started = true;
  open.call.emplace(open.thread->state());
  open.call->set_measured_time(queue_of(kHostDevice, nullptr).value(), open.quick.started_ns(),
                               open.quick.elapsed_ns());
  return record(open, work);
}

}  // namespace opprof::api
