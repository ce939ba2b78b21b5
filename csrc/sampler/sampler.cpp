#include "sampler/sampler.h"

#include <algorithm>

namespace opprof::sampler {

Sampler::Sampler(Session& session, ScopeTimes& scopes, Interpreter& interpreter, Scheduler& scheduler)
    : session_(session), scopes_(scopes), interpreter_(interpreter), scheduler_(scheduler) {
  session.add_section("samples", [this](Snapshot& snapshot) { return write(snapshot); });
}

void Sampler::follow_epoch() {
  if (samples_.epoch != session_.epoch()) {
    samples_ = {};
    samples_.epoch = session_.epoch();
  }
  const int rate = session_.options().sample_rate.get();
  if (is_sampling_ && rate > 0) samples_.rate = rate;
}

void Sampler::begin() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_sampling_, true) && samples_.epoch == session_.epoch()) return;
  follow_epoch();
  samples_.ticked_at_wall_ns = session_.recorded_ns();
  samples_.ticked_at_ns = session_.clock().now_ns() - session_.began_at_ns();
  for (const int64_t os_id : interpreter_.list_threads()) {
    const ThreadClocks now = activity_of(os_id).clocks;
    const auto [known, is_new] = samples_.threads.try_emplace(os_id, Thread{ThreadTime(now)});
    Thread& thread = known->second;
    if (is_new) thread.use_before = cpu_use_of(os_id);
    thread.time.skip_to(now);
    thread.last.reset();
  }
}

void Sampler::end() {
  const std::scoped_lock lock(mutex_);
  follow_epoch();
  if (!std::exchange(is_sampling_, false)) return;
  for (auto& [os_id, thread] : samples_.threads) finish(os_id, thread);
}

void Sampler::finish(int64_t os_id, Thread& thread) {
  const Activity now = activity_of(os_id);
  // The sums of a thread that has just ended are gone, and its ops would look like time outside them.
  if (thread.activity.has_state && !now.has_state) return;
  thread.activity = now;
  thread.time.finish(now.clocks, now.busy_with);
  const CpuUse use = cpu_use_of(os_id);
  thread.use = {use.ran_ns - thread.use_before.ran_ns, use.queued_ns - thread.use_before.queued_ns};
}

Sampler::CpuUse Sampler::cpu_use_of(int64_t os_id) {
  return {scheduler_.cpu_ns_of(os_id).value_or(0), scheduler_.queued_ns_of(os_id)};
}

Sampler::Activity Sampler::activity_of(int64_t os_id) {
  Activity found;
  found.clocks.wall_ns = session_.recorded_ns();
  session_.for_each_thread([&](const ThreadState& thread) {
    if (thread.os_id() != os_id) return;
    found.has_state = true;
    if (thread.epoch() != samples_.epoch) return;
    // The flags are read before the sums, so that an op that ends meanwhile is in one or the other.
    if (thread.is_in_op()) found.busy_with = Kind::kOps;
    found.is_in_hook = thread.is_bookkeeping() || (thread.is_in_quick_hook() && !found.busy_with);
    if (thread.is_in_extra_work()) {
      found.busy_with = Kind::kProfiler;
      found.is_in_hook = false;
    }
    found.ops_ns = thread.ops_ns();
    found.clocks.measured_ns = found.ops_ns + thread.extra_ns();
  });
  return found;
}

void Sampler::tick() {
  const std::scoped_lock lock(mutex_);
  follow_epoch();
  if (!is_sampling_) return;
  const int64_t now_ns = session_.clock().now_ns() - session_.began_at_ns();
  if (session_.is_recording()) {
    const int64_t wall_ns = session_.recorded_ns();
    const std::vector<int64_t> listed = interpreter_.list_threads();
    for (const int64_t os_id : listed) {
      // A new thread is taken to have begun at the last tick. That makes up for the end, which no tick sees.
      auto known = samples_.threads.find(os_id);
      if (known == samples_.threads.end())
        known = samples_.threads.emplace(os_id, Thread{ThreadTime({samples_.ticked_at_wall_ns, 0})}).first;
      sample(os_id, known->second, os_id == listed.front(), now_ns);
    }
    fold_if_ended(listed);
    samples_.ticked_at_wall_ns = wall_ns;
  }
  samples_.ticked_at_ns = now_ns;
}

void Sampler::sample(int64_t os_id, Thread& thread, bool is_oldest, int64_t now_ns) {
  const std::optional<int64_t> cpu_ns = scheduler_.cpu_ns_of(os_id);
  if (!cpu_ns) return;
  const bool has_run = std::exchange(thread.cpu_ns, *cpu_ns) != *cpu_ns;
  // A pool's idle threads must cost little. The main thread is always asked whether it has woken.
  if (!has_run && thread.last && thread.last->kind == Kind::kWait && !is_oldest) {
    thread.activity.clocks.wall_ns = session_.recorded_ns();
  } else {
    const Activity activity = activity_of(os_id);
    if (thread.activity.has_state && !activity.has_state) return;  // it is ending
    thread.activity = activity;
    const std::optional<Sample> last = std::exchange(thread.last, std::nullopt);
    if (activity.is_in_hook) {
      const Sample seen = look_at(os_id, thread);
      return thread.time.add_overhead(
          {seen.kind == Kind::kImport ? seen.kind : Kind::kProfiler, seen.stack, seen.scope});
    }
    if (activity.busy_with) {
      std::optional<Sample> seen = thread.time.unfinished(activity.clocks);
      if (!seen || seen->kind != *activity.busy_with) seen = look_at(os_id, thread);
      return thread.time.add_busy({*activity.busy_with, seen->stack, seen->scope}, activity.clocks);
    }
    thread.last = has_run || !last ? look_at(os_id, thread) : last;
    thread.last->kind = kind_outside_ops(os_id, thread, has_run);
    if (has_run) thread.queued_ns = scheduler_.queued_ns_of(os_id);
  }
  thread.time.add(*thread.last, thread.activity.clocks, thread.queued_ns);
  if (session_.options().record_timeline.get()) add_span(os_id, thread, *thread.last, now_ns);
}

// Dropping a sample that cannot be read would hide code that makes many short calls. It keeps the last place.
Sample Sampler::look_at(int64_t os_id, Thread& thread) {
  thread.place = interpreter_.place_of(os_id, session_.options().stack_depth.get()).value_or(thread.place);
  return {thread.place.kind, thread.place.stack, scopes_.innermost(os_id, thread.place.tasks)};
}

Kind Sampler::kind_outside_ops(int64_t os_id, const Thread& thread, bool has_run) {
  if (thread.place.kind == Kind::kImport) return Kind::kImport;
  const bool is_waiting = scheduler_.is_waiting(os_id).value_or(!has_run);
  // These questions take microseconds. Their answers count only if the thread is still where it was.
  const auto is_still_there = [&] {
    if (interpreter_.instruction_of(os_id) != thread.place.instruction) return false;
    const Activity now = activity_of(os_id);
    return !now.busy_with && now.clocks.measured_ns == thread.activity.clocks.measured_ns;
  };
  if (is_waiting && is_still_there()) return Kind::kWait;
  if (is_waiting || thread.place.kind != Kind::kPython) return thread.place.kind;
  if (!is_still_there()) return Kind::kPython;
  if (!stays_in_one_instruction(os_id, thread)) return Kind::kPython;
  return activity_of(os_id).busy_with ? Kind::kPython : Kind::kNative;
}

// The interpreter runs an instruction in nanoseconds, so one that lasts is a call into compiled code. It is
// looked at several times, because a short loop comes back to the same instruction by chance.
bool Sampler::stays_in_one_instruction(int64_t os_id, const Thread& thread) {
  constexpr int kLooks = 3;
  constexpr int kMostNaps = 6;
  constexpr int64_t kLeastStepNs = 5'000;
  constexpr int64_t kLongestStepNs = 200'000;
  auto verdict = was_native_[thread.place.instruction % was_native_.size()];
  int64_t before_ns = scheduler_.cpu_ns_of(os_id).value_or(0);
  int looks = 0;
  for (int naps = 0; naps < kMostNaps && looks < kLooks; ++naps) {
    scheduler_.nap();
    const int64_t step_ns = scheduler_.cpu_ns_of(os_id).value_or(0) - before_ns;
    if (step_ns < kLeastStepNs) continue;
    before_ns += step_ns;
    if (interpreter_.instruction_of(os_id) == thread.place.instruction) {
      ++looks;
      continue;
    }
    // On a busy machine the nap can last so long that even compiled code has returned.
    if (step_ns <= kLongestStepNs) verdict = false;
    return verdict;
  }
  // If the thread got no CPU, what was found here earlier stands.
  if (looks == kLooks) verdict = true;
  return verdict;
}

void Sampler::add_span(int64_t os_id, Thread& thread, const Sample& sample, int64_t now_ns) {
  if (thread.last_span < samples_.spans.size()) {
    Span& last = samples_.spans[thread.last_span];
    if (last.sample == sample && last.end_ns == samples_.ticked_at_ns) {
      last.end_ns = now_ns;
      return;
    }
  }
  if (samples_.spans.size() >= kMostSpans) {
    samples_.dropped_spans += 1;
    return;
  }
  thread.last_span = samples_.spans.size();
  samples_.spans.push_back({os_id, sample, samples_.ticked_at_ns, now_ns});
}

void Sampler::fold_if_ended(const std::vector<int64_t>& listed) {
  if (listed.size() == samples_.threads.size()) return;
  for (auto at = samples_.threads.begin(); at != samples_.threads.end();) {
    auto& [os_id, thread] = *at;
    const bool is_listed = std::find(listed.begin(), listed.end(), os_id) != listed.end();
    if (is_listed || scheduler_.cpu_ns_of(os_id)) {
      // A native thread is the interpreter's only while it calls into Python.
      if (!is_listed) thread.time.skip_to(activity_of(os_id).clocks);
      ++at;
      continue;
    }
    add_totals(thread.time.totals(), samples_.of_ended_threads);
    at = samples_.threads.erase(at);
  }
}

}  // namespace opprof::sampler
