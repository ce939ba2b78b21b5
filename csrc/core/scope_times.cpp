#include "core/scope_times.h"

#include <algorithm>
#include <set>

#include "platform/system.h"

namespace opprof {

ScopeTimes::Timer::Timer(ScopeTimes& times, const ThreadState& thread, std::shared_ptr<const Scope> scope,
                         const void* task)
    : times_(times), visit_(times.open(thread, {std::move(scope), 0, task})) {}

ScopeTimes::Timer::Timer(ScopeTimes& times, const ThreadState& thread, ScopeId scope)
    : times_(times), visit_(times.open(thread, {nullptr, scope})) {}

ScopeTimes::ScopeTimes(Session& session) : session_(session) {
  session.add_section("scopes", [this](Snapshot& snapshot) { return write(snapshot); });
}

ScopeTimes& ScopeTimes::instance() {
  // NOLINTNEXTLINE(misc-static-initialization-cycle): the handlers run at a fork, not here.
  static ScopeTimes* const times = [] {
    auto* const made = new ScopeTimes(Session::instance());
    system::on_fork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                    [] { instance().after_fork_in_child(); });
    return made;
  }();
  return *times;
}

void ScopeTimes::after_fork_in_child() {
  for (Visit& visit : open_) {
    if (visit.thread == std::this_thread::get_id()) {
      visit.os_id = system::thread_id();
    } else {
      visit.os_id = -1;  // its thread does not exist here
    }
  }
  mutex_.unlock();
}

std::list<ScopeTimes::Visit>::iterator ScopeTimes::open(const ThreadState& thread, Visit visit) {
  visit.os_id = thread.os_id();
  visit.thread = std::this_thread::get_id();
  visit.epoch = session_.epoch();
  visit.was_recording = session_.is_recording();
  const int64_t extra_ns = thread.epoch() == visit.epoch ? thread.extra_ns() : 0;
  visit.began_ns = session_.is_stopped() ? kOpenedWhileStopped : session_.recorded_ns() - extra_ns;
  const std::scoped_lock lock(mutex_);
  return open_.insert(open_.end(), std::move(visit));
}

void ScopeTimes::close(std::list<Visit>::iterator visit) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    follow_epoch();
    add(*visit, totals_);
    // Threads that come and go must not make memory grow.
    if (totals_.size() > next_fold_at_) {
      fold_ended_threads(totals_);
      next_fold_at_ = (2 * totals_.size()) + 64;
    }
  } catch (const std::bad_alloc&) {
    session_.note_lost_call();
  }
  open_.erase(visit);
}

void ScopeTimes::follow_epoch() {
  if (epoch_ == session_.epoch()) return;
  epoch_ = session_.epoch();
  totals_.clear();
  next_fold_at_ = 0;
}

ScopeId ScopeTimes::id_of(const Visit& visit) {
  if (visit.scope) return visit.scope->id(session_);
  return visit.epoch == session_.epoch() ? visit.id : 0;
}

void ScopeTimes::add(const Visit& visit, Totals& totals) {
  const bool began_earlier = visit.epoch != epoch_;
  if (visit.os_id < 0 || (!began_earlier && visit.began_ns == kOpenedWhileStopped)) return;
  int64_t wall_ns = session_.recorded_ns() - (began_earlier ? 0 : visit.began_ns);
  session_.for_each_thread([&](const ThreadState& thread) {
    if (thread.os_id() == visit.os_id && thread.epoch() == epoch_) wall_ns -= thread.extra_ns();
  });
  // A visit that lies wholly inside a pause does not count.
  if (wall_ns <= 0 && !visit.was_recording) return;
  const ScopeId id = id_of(visit);
  if (id == 0) return;
  Total& total = totals[{visit.os_id, id}];
  total.calls += 1;
  total.wall_ns += std::max<int64_t>(0, wall_ns);
}

void ScopeTimes::fold_ended_threads(Totals& totals) {
  std::set<int64_t> living;
  session_.for_each_thread([&](const ThreadState& thread) { living.insert(thread.os_id()); });
  Totals folded;
  for (const auto& [key, total] : totals) {
    Total& sum = folded[{living.count(key.first) != 0 ? key.first : 0, key.second}];
    sum.calls += total.calls;
    sum.wall_ns += total.wall_ns;
  }
  totals = std::move(folded);
}

ScopeId ScopeTimes::innermost(int64_t os_id, const Tasks& tasks) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::find_if(open_.rbegin(), open_.rend(), [&](const Visit& visit) {
    return visit.os_id == os_id &&
           (visit.task == nullptr || visit.task == tasks[0] || visit.task == tasks[1]);
  });
  return found != open_.rend() ? id_of(*found) : 0;
}

std::string ScopeTimes::write(Snapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  follow_epoch();
  Totals totals = totals_;
  for (const Visit& visit : open_) add(visit, totals);
  fold_ended_threads(totals);
  if (totals.empty()) return {};
  JsonWriter json;
  json.array([&] {
    for (const auto& entry : totals) {
      json.object([&] {
        json.key("path").value(session_.scope_path(entry.first.second, epoch_));
        json.key("thread").value(session_.list_thread(snapshot, entry.first.first));
        json.key("calls").value(entry.second.calls);
        json.key("wall_ns").value(entry.second.wall_ns);
      });
    }
  });
  return json.take();
}

}  // namespace opprof
