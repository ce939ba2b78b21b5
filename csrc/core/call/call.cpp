#include "core/call/call.h"

#include "core/kernel_tracer.h"
#include "platform/page_faults.h"

namespace opprof {

inline Key Call::key_of(const Description& description) const {
  Key key =
      description.key(is_on_device() ? async_->queue.id : kHostDevice, session_.options_.record_shape.get());
  if (async_ && key.once == NoRerunReason::kNo) key.once = async_->once;
  return key;
}

inline Record* Call::find_record(const Description& description) {
  const Key key = key_of(description);
  if (const auto* known = thread_->records_.find(key)) return known->get();
  return session_.add_record(*thread_, key, description.shape);
}

void Call::start_meter() {
  if (!is_on_device()) as_extra_time([&] { meter_ = Meter::start(session_); });
}

void Call::stop_meter() {
  as_extra_time([&] { meter_->stop(); });
}

void Call::watch_page_faults() {
  faults_ = Faults::kWatched;
  page_faults_ = system::page_faults();
}

void Call::count_page_faults() {
  if (faults_ != Faults::kWatched) return;
  faults_ = Faults::kCounted;
  page_faults_ = system::page_faults() - page_faults_;
}

void Call::add_page_faults(Record& record) {
  count_page_faults();
  record.add_counter(session_.page_faults_counter_, page_faults_);
  record.add_counter(session_.watched_calls_counter_, 1);
}

void Call::set_measured_time(const Queue& queue, int64_t start_ns, int64_t elapsed_ns) {
  started_ns_ = ended_ns_ = start_ns;
  if (queue.id == kHostDevice) {
    ended_ns_ += elapsed_ns + session_.clock_cost_ns_;
    entered_ns_ -= elapsed_ns;
    return;
  }
  time_on(queue, Timing::kWaiting);
  async_->own_device_ns = elapsed_ns;
}

Record* Call::record(const Description& description, const Overlap* overlap) {
  const bool is_wanted = is_current() && !device_has_failed();
  Record* const record = is_wanted ? find_record(description) : nullptr;
  if (record == nullptr) return nullptr;

  const bool was_timed_elsewhere = is_on_device() && !has_stamps() && async_->own_device_ns > 0;
  const bool has_run = !description.assists || ended_ns_ != 0;
  if (has_run && !was_timed_elsewhere) thread_->add_event(*record, started_ns_, elapsed_ns());
  if (description.assists) return record;
  if (faults_ != Faults::kIgnored) add_page_faults(*record);
  if (meter_ && !description.is_relay && !is_on_device()) meter_->add_to(*record);
  if (thread_->paused_at_ns_ >= started_ns_) thread_->absorb_pause();
  Ledger& ledger = thread_->ledger_;
  const int64_t others_ns = ledger.occupied_ns - before_.occupied_ns + (async_ ? async_->own_paused_ns : 0);
  const int64_t own_host_ns = std::max<int64_t>(0, host_ns(started_ns_, ended_ns_) - others_ns);
  FinishedCall finished;
  finished.record = record;
  finished.cost = description.cost;
  finished.at_ns = std::max<int64_t>(0, started_ns_ - session_.began_at_ns_.get());
  finished.failed = description.failed;
  finished.gil_was_taken = description.gil_was_taken;
  // Extra runs are dropped if the program's own call failed, or if they timed only the launch of device work.
  const bool has_device_children = async_ && async_->relay && async_->relay->has_device_children;
  if (!description.failed && !has_device_children) finished.extra = std::move(extra_);

  if (is_on_device()) {
    finished.is_on_device = true;
    finished.own_self_ns = async_->own_device_ns;
    finished.host_ns = own_host_ns;
    finished.compile_ns = async_->compile_ns;
    finished.own_launch_ns = std::min(async_->own_launch_ns, own_host_ns);
    if (async_->gap) record_gap(description);
    if (async_->traced) {
      async_->traced->attribute(key_of(description), thread_->id_);
    } else if (session_.options_.record_timeline.get() && (has_stamps() || was_timed_elsewhere)) {
      finished.track = &thread_->track(async_->queue.id, async_->queue.stream);
    }
    ledger.add(0, 0);
    thread_->ops_ns_.add(own_host_ns);
    async_->pending->add(std::move(finished), std::move(async_->stamps), thread_->relay_);
    return record;
  }

  finished.own_self_ns = own_host_ns;
  finished.children_ns = ledger.total_ns - before_.total_ns;
  finished.children_first_ns = ledger.first_runs_ns - before_.first_runs_ns;
  if (overlap != nullptr) {
    finished.children_ns = std::max<int64_t>(0, own_host_ns + finished.children_ns - overlap->self_ns);
    finished.own_self_ns = overlap->self_ns;
    finished.lent_ns = overlap->self_ns - overlap->share_ns;
    finished.extra.reset();
    // It takes only its share of the thread's time, and not its whole span, as the destructor would have it.
    ledger.occupied_ns += overlap->share_ns;
    before_.occupied_ns = INT64_MIN;
  }
  const bool awaits_children = async_ && async_->relay;
  const Times times = awaits_children ? finished.times() : finished.add_to_record();
  ledger.add(times.self_ns - finished.lent_ns, times.program_ns);
  thread_->ops_ns_.add(times.program_ns);
  // Without reruns the program would have paid for the first execution, so the rest is extra time.
  if (finished.extra) thread_->extra_ns_.add(own_host_ns - times.program_ns);
  if (awaits_children) close_relay(std::move(finished));
  return record;
}

}  // namespace opprof
