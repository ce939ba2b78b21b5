#include "activity/trace.h"

#include <algorithm>

namespace opprof::activity {
namespace {

// CUPTI's conversion of a GPU's time is far better than this. A larger error means another clock.
constexpr int64_t kClockSlackNs = 10'000'000'000;

// The numbers wrap around after 2^32 calls.
bool is_before(Correlation left, Correlation right) { return static_cast<int32_t>(left - right) < 0; }

size_t index_of(LaunchKind kind) { return static_cast<size_t>(kind); }

}  // namespace

Trace::Run* Trace::find_run(RunId id) const {
  const auto found = runs_.find(id);
  return found != runs_.end() ? found->second.get() : nullptr;
}

void Trace::add_run(RunId id, bool is_own) {
  runs_.emplace(id, std::make_shared<Run>()).first->second->is_own = is_own;
}

void Trace::release_run(RunId id) {
  const auto found = runs_.find(id);
  if (found != runs_.end() && --found->second->holders == 0) runs_.erase(found);
}

void Trace::open_run(RunId id, RunId outer, bool is_first_span) {
  Run* const run = find_run(id);
  if (run == nullptr) return;
  run->holders += is_first_span ? 1 : 0;
  // Only an older run, so that coroutines cannot make a circle.
  run->outer = outer < id ? outer : 0;
  run->is_open = true;
}

RunId Trace::close_run(RunId id) {
  Run* const run = find_run(id);
  if (run == nullptr) return 0;
  run->is_open = false;
  return run->outer;
}

void Trace::attribute_run(RunId id, const Site& site) {
  Run* const run = find_run(id);
  if (run == nullptr) return;
  KernelRows& rows = results_.rows;
  run->site = rows.site_id(site);
  for (const auto& [name, sum] : std::exchange(run->early_sums, {})) rows.add_to_op(run->site, name, sum);
  for (const size_t event : std::exchange(run->early_events, {})) rows.set_event_site(event, run->site);
}

bool Trace::has_ended(RunId id) const {
  const Run* const run = find_run(id);
  if (run == nullptr || run->last_launch <= settled_) return true;
  const auto& [kernels, graphs, unsure] = run->unanswered;
  return kernels + graphs == 0 && ((unsure == 0 && !run->has_graph) || has_buffers_back(run->last_buffer));
}

std::optional<int64_t> Trace::take_time_ns(RunId id) {
  Run* const run = find_run(id);
  if (run == nullptr) return 0;
  run->is_timed = true;
  const auto& [kernels, graphs, unsure] = run->unanswered;
  if (run->is_spoiled || kernels + graphs > 0) return std::nullopt;
  return run->time_ns;
}

void Trace::spoil_open_runs() {
  for (const auto& [id, run] : runs_) run->is_spoiled |= run->is_open;
}

void Trace::forget_oldest_launch() {
  const Launch& oldest = launches_.front();
  forgotten_unanswered_ += oldest.is_missing() ? 1 : 0;
  // A record that is still to come will not find its run, whose time would then be too short.
  const bool may_have_more = !oldest.is_answered || oldest.kind == LaunchKind::kGraph;
  if (oldest.run && may_have_more && !has_buffers_back(oldest.last_buffer)) oldest.run->is_spoiled = true;
  launches_.pop_front();
  last_found_ -= last_found_ > 0 ? 1 : 0;
}

Trace::Launch& Trace::add(const ApiLaunch& launch) {
  if (launches_.size() >= kLaunchesKept) forget_oldest_launch();
  // Another thread may have been given a later number, and got here first.
  auto position = launches_.end();
  while (position != launches_.begin() && is_before(launch.correlation, std::prev(position)->correlation))
    --position;
  Launch& added = position == launches_.end() ? launches_.emplace_back() : *launches_.emplace(position);
  added.correlation = launch.correlation;
  added.kind = launch.kind;
  added.launched_ns = launch.launched_ns;
  added.stretch = stretch_;
  return added;
}

Trace::Launch* Trace::find_launch(Correlation correlation) {
  if (launches_.empty()) return nullptr;
  if (launches_.back().correlation == correlation) return &launches_.back();
  // Records come mostly in order, and a graph's share a launch.
  for (const size_t at : {last_found_ + 1, last_found_}) {
    if (at < launches_.size() && launches_[at].correlation == correlation)
      return &launches_[last_found_ = at];
  }
  const auto found =
      std::partition_point(launches_.begin(), std::prev(launches_.end()),
                           [&](const Launch& launch) { return is_before(launch.correlation, correlation); });
  last_found_ = static_cast<size_t>(found - launches_.begin());
  return found->correlation == correlation ? &*found : nullptr;
}

bool Trace::add_in_run(const ApiLaunch& launch, RunId id) {
  auto found = runs_.find(id);
  // Coroutines may end their ops in any order.
  while (found != runs_.end() && !found->second->is_open) found = runs_.find(found->second->outer);
  if (found == runs_.end()) return false;
  Run& run = *found->second;
  add(launch).run = found->second;
  ++run.unanswered[index_of(launch.kind)];
  run.has_graph |= launch.kind == LaunchKind::kGraph;
  return true;
}

void Trace::add_outside_ops(const ApiLaunch& launch, const Site& site) {
  const SiteId id = results_.rows.site_id(site);
  add(launch).site = id;
}

void Trace::add_ignored(const ApiLaunch& launch) { add(launch).is_ignored = true; }

void Trace::add_alias(Correlation inner, Correlation outer) {
  add({inner, LaunchKind::kUnsure, 0}).alias_of = outer;
}

void Trace::answer(Launch& launch) {
  if (!std::exchange(launch.is_answered, true) && launch.run) --launch.run->unanswered[index_of(launch.kind)];
}

void Trace::end_launch(Correlation correlation, bool has_failed, int64_t host_ns) {
  ++launch_count_;
  Launch* const launch = find_launch(correlation);
  if (launch == nullptr) return;
  launch->serial = launch_count_;
  launch->host_ns = host_ns;
  launch->last_buffer = last_buffer_;
  if (has_failed) answer(*launch);
  if (!launch->run) return;
  launch->run->last_launch = launch_count_;
  launch->run->last_buffer = last_buffer_;
}

uint64_t Trace::lend_buffer() {
  lent_buffers_.insert(++last_buffer_);
  return last_buffer_;
}

SiteId Trace::add_to_row(const Work& work, NameId name, Launch* launch) {
  KernelRows& rows = results_.rows;
  if (launch == nullptr) {
    ++results_.without_launch;
    rows.add_own_row(KernelRows::kUnknownSite, name, work, 0);
    return KernelRows::kUnknownSite;
  }
  Run* const run = launch->run.get();
  if (run == nullptr) return rows.add_own_row(launch->site, name, work, std::exchange(launch->host_ns, 0));
  if (run->is_timed) {
    ++results_.after_their_ops;
    Site line;
    if (run->site != KernelRows::kUnlisted) {
      line.key.stack = rows.site(run->site).key.stack;
      line.key.scope = rows.site(run->site).key.scope;
    }
    return rows.add_own_row(rows.site_id(line), name, work, 0);
  }
  if (run->site == KernelRows::kUnlisted) {
    KernelSum& sum = run->early_sums[name];
    sum = {sum.calls + 1, sum.time_ns + work.duration_ns()};
  }
  rows.add_to_op(run->site, name, {1, work.duration_ns()});
  return run->site;
}

void Trace::add_work(const Work& work, int64_t now_ns, bool with_timeline) {
  Launch* launch = find_launch(work.correlation);
  if (launch != nullptr && launch->alias_of) launch = find_launch(*launch->alias_of);
  Run* const run = launch != nullptr ? launch->run.get() : nullptr;
  // A kernel's launch may also copy its module to the device.
  if (launch != nullptr && (launch->kind != LaunchKind::kKernel || work.kind == Work::Kind::kKernel))
    answer(*launch);
  if (launch != nullptr && launch->is_ignored) return;
  if (!work.is_timed || work.start_ns < -kClockSlackNs || work.end_ns > now_ns + kClockSlackNs) {
    ++results_.untimed;
    has_foreign_clock_ |= work.is_timed;
    if (run != nullptr) run->is_spoiled = true;
    return;
  }
  const bool is_in_op = run != nullptr && !run->is_timed;
  if (is_in_op) run->time_ns += work.duration_ns();
  if (run != nullptr && !run->is_own) return;

  KernelRows& rows = results_.rows;
  const NameId name = rows.name_id(work);
  const SiteId site = add_to_row(work, name, launch);
  const std::optional<size_t> event = with_timeline ? rows.add_event(site, name, work) : std::nullopt;
  if (event && is_in_op && site == KernelRows::kUnlisted) run->early_events.push_back(*event);
  results_.gpus[work.device].add(
      {work.start_ns, work.end_ns, launch != nullptr ? launch->launched_ns : INT64_MIN, work.stream,
       launch != nullptr ? launch->stretch : stretch_, site, name, rows.is_communication(name),
       work.is_transfer(), work.is_to_host(), work.is_pageable()});
  // It has no other record. Runs that were kept as long as their launches would fill the processor's cache.
  if (launch != nullptr && launch->kind == LaunchKind::kKernel && launch->is_answered) launch->run.reset();
}

void Trace::settle(uint64_t launches) { settled_ = std::max(settled_, launches); }

bool Trace::has_gone_silent() const {
  const auto latest = std::find_if(launches_.rbegin(), launches_.rend(), [&](const Launch& launch) {
    return launch.needs_record() && launch.serial <= settled_;
  });
  return latest != launches_.rend() && !latest->is_answered && results_.dropped == 0;
}

int64_t Trace::count_missing() const {
  return forgotten_unanswered_ + std::count_if(launches_.begin(), launches_.end(), [&](const Launch& launch) {
           return launch.is_missing() && launch.serial <= settled_;
         });
}

}  // namespace opprof::activity
