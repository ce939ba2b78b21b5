// Work that no op launched, such as a Triton kernel, lies between one op's last event and the next op's
// first.
#include "core/call/call.h"
#include "core/kernel_tracer.h"

namespace opprof {

// Idle time is no work, so only a stream that is still busy when the next op comes has a gap worth timing.
void Call::look_for_gap() {
  const Queue& queue = async_->queue;
  const KernelTracer* const tracer = KernelTracer::of(session_);
  if (!queue.device->spans_include_idle() || (tracer != nullptr && tracer->is_tracing(*queue.device))) return;
  std::optional<StreamEnds::End> end;
  {
    const std::scoped_lock lock(session_.mutex_);
    end = session_.stream_ends_.take(*queue.device, queue.stream, thread_);
    // The ops of a pause have no stamps either.
    if (!end || end->epoch != epoch_ || end->queued_at_ns < session_.current_.resumed_at_ns) return;
  }
  if (async_->gap || !session_.may_synchronize()) return;
  with_device([&](Device& device) {
    if (!device.is_busy(queue.stream)) {
      if (async_->timing == Timing::kWaiting) note_stream_end(end->stamps, end->queued_at_ns);
      return;
    }
    const int64_t most_idle_ns = end->stamps.has_ended() ? session_.clock_.now_ns() - end->queued_at_ns : 0;
    async_->gap = Gap{std::move(end->stamps), {}, most_idle_ns};
  });
}

// For a call that will wait, or queue work of the profiler's, before its own first stamp.
void Call::end_gap_here() {
  if (!async_->gap || !async_->gap->after.is_empty()) return;
  with_device([&](Device& device) {
    Stamps here(device, async_->queue.stream);
    here.add();
    if (async_->timing == Timing::kWaiting) note_stream_end(here, session_.clock_.now_ns());
    async_->gap->after = std::move(here);
  });
}

void Call::note_stream_end(const Stamps& stamps, int64_t queued_at_ns) {
  const std::scoped_lock lock(session_.mutex_);
  session_.stream_ends_.put({stamps, queued_at_ns, epoch_, thread_});
}

OpId Call::between_ops() {
  {
    const std::scoped_lock lock(session_.mutex_);
    if (session_.between_ops_ != 0) return session_.between_ops_;
  }
  const OpId op = session_.intern_op({"(between ops)", "other", "gpu"});
  const std::scoped_lock lock(session_.mutex_);
  return session_.between_ops_ = op;
}

// On the line of the op that follows it.
void Call::record_gap(const Description& next) {
  const Gap& gap = *async_->gap;
  if (gap.after.is_empty()) return;
  Description description;
  description.op = between_ops();
  description.stack = next.stack;
  description.scope = next.scope;
  description.labels = next.labels;
  const Key key = description.key(async_->queue.id, false);
  const auto* const known = thread_->records_.find(key);
  FinishedCall finished;
  finished.record = known != nullptr ? known->get() : session_.add_record(*thread_, key, {});
  if (finished.record == nullptr) return;
  finished.is_on_device = finished.is_gap = true;
  finished.at_ns = std::max<int64_t>(0, started_ns_ - session_.began_at_ns_.get());
  finished.own_launch_ns = gap.most_idle_ns;
  async_->pending->add(std::move(finished), Stamps::between(gap.before, gap.after), nullptr);
}

}  // namespace opprof
