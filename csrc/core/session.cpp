#include "core/session.h"

#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "device/cpu_device.h"
#include "device/system.h"

namespace opprof {
namespace {

using Lock = std::scoped_lock<std::mutex>;

thread_local ThreadState* forking_thread = nullptr;

Session* make_process_session() {
  Clock& clock = *system::make_clock().release();
  auto* session = new Session(clock, *new CpuDevice(clock));
  system::on_fork(
      [] {
        forking_thread = &ThreadState::current();
        Session::instance().before_fork();
      },
      [] { Session::instance().after_fork_in_parent(); },
      [] { Session::instance().after_fork_in_child(forking_thread); });
  return session;
}

}  // namespace

Session::Session(Clock& clock, Device& host)
    : clock_(clock), host_(host), clock_cost_ns_(clock.cost_ns()), devices_{&host} {}

Session& Session::instance() {
  static Session* const session = make_process_session();
  return *session;
}

void Session::start() {
  const Lock lock(mutex_);
  begin_epoch();
  state_.set(State::kRecording);
}

void Session::stop() {
  const Lock lock(mutex_);
  enter(State::kStopped);
}

void Session::pause() {
  const Lock lock(mutex_);
  if (state_.get() == State::kRecording) enter(State::kPaused);
}

void Session::resume() {
  const Lock lock(mutex_);
  if (state_.get() == State::kPaused) enter(State::kRecording);
}

void Session::begin_epoch() {
  // A thread may be reading its table right now, so each clears its own when it joins.
  current_ = {};
  current_.starter_os_id = system::thread_id();
  current_.resumed_at_ns = clock_.now_ns();
  began_at_ns_.set(current_.resumed_at_ns);
  record_count_.set(0);
  lost_ = 0;
  epoch_.add(1);
}

void Session::enter(State state) {
  current_.wall_before_pause_ns = wall_ns();
  current_.resumed_at_ns = clock_.now_ns();
  state_.set(state);
}

int64_t Session::wall_ns() const {
  return current_.wall_before_pause_ns + (is_recording() ? clock_.now_ns() - current_.resumed_at_ns : 0);
}

DeviceId Session::device_id(Device& device) {
  const Lock lock(mutex_);
  const auto known = std::find(devices_.begin(), devices_.end(), &device);
  if (known != devices_.end()) return static_cast<DeviceId>(known - devices_.begin());
  if (devices_.size() > UINT8_MAX) throw std::length_error("opprof handles at most 256 devices");
  devices_.push_back(&device);
  return static_cast<DeviceId>(devices_.size() - 1);
}

OpId Session::intern_op(const OpName& op) {
  const Lock lock(mutex_);
  return ops_.intern(op);
}

DtypeId Session::intern_dtype(const std::string& name) {
  const Lock lock(mutex_);
  return static_cast<DtypeId>(dtypes_.intern(name));
}

StackId Session::extend_stack(StackId inner, const Frame& caller) {
  const Lock lock(mutex_);
  const StackId id = current_.stacks.extend(inner, caller);
  if (id == 0) lost_ |= kLostStack;
  return id;
}

ScopeId Session::extend_scope(ScopeId outer, const std::string& name) {
  const Lock lock(mutex_);
  const ScopeId id = current_.scopes.extend(outer, name);
  if (id == 0) lost_ |= kLostScope;
  return id;
}

void Session::add_note(const std::string& note) {
  const Lock lock(mutex_);
  auto& notes = current_.notes;
  if (std::find(notes.begin(), notes.end(), note) == notes.end()) notes.push_back(note);
}

void Session::note_failure(const std::string& device, const std::string& cause) noexcept {
  try {
    const Lock lock(mutex_);
    if (!current_.failed_devices.insert(device).second) return;
    current_.notes.push_back(device + ": " + cause + ". Calls that could not be timed are left out.");
    std::fputs(("opprof: " + current_.notes.back() + "\n").c_str(), stderr);
  } catch (const std::exception&) {
    note_lost_call();
  }
}

void Session::add_thread(ThreadState& thread) {
  const Lock lock(mutex_);
  threads_.push_back(&thread);
}

void Session::join(ThreadState& thread) {
  thread.pending_->discard();
  thread.relay_ = nullptr;
  const Lock lock(mutex_);
  thread.records_ = {};
  thread.epoch_ = epoch();
  thread.extra_ns_.set(0);
  thread.id_ = ++current_.threads_joined;
  thread.os_id_ = system::thread_id();
  // When another thread began is not known, so its time counts from its first op.
  thread.joined_at_ns_ = thread.os_id_ == current_.starter_os_id ? 0 : wall_ns();
}

void Session::end_thread(ThreadState& thread) noexcept {
  if (thread.epoch_ == epoch()) thread.pending_->settle();
  thread.pending_->discard();
  const Lock lock(mutex_);
  threads_.erase(std::remove(threads_.begin(), threads_.end(), &thread), threads_.end());
  if (thread.epoch_ != epoch() || thread.records_.size() == 0) return;

  const ThreadSummary summary = summarize(thread);
  current_.ended_threads.count += 1;
  current_.ended_threads.wall_ns += summary.wall_ns;
  current_.ended_threads.extra_ns += summary.extra_ns;
  RecordTable& ended = current_.ended_records;
  const size_t others = record_count_.get() - ended.size() - thread.records_.size();
  try {
    thread.records_.for_each([&](const Key& key, const std::unique_ptr<Record>& record) {
      const auto* folded = ended.find(key);
      if (folded == nullptr) folded = &ended.insert(key, std::make_unique<Record>(record->shape()));
      (*folded)->update([&](Info& info) { info.merge(record->read()); });
    });
  } catch (const std::bad_alloc&) {
    lost_ |= kLostCalls;
  }
  record_count_.set(others + ended.size());
}

Record* Session::add_record(ThreadState& thread, Key key, Shape shape) {
  const size_t count = record_count_.get();
  const auto give_up = [&](auto& detail, size_t limit, Lost what) {
    if (count < limit || detail == 0) return false;
    detail = 0;
    if ((lost_.load(std::memory_order_relaxed) & what) == 0) lost_ |= what;
    return thread.records_.find(key) != nullptr;
  };
  if (give_up(key.shape_hash, kRecordsWithShapes, kLostShape) ||
      give_up(key.stack, kRecordsWithStacks, kLostStack) ||
      give_up(key.scope, kRecordsWithScopes, kLostScope)) {
    return thread.records_.find(key)->get();
  }

  auto record = std::make_unique<Record>(key.shape_hash != 0 ? shape : Shape{});
  const Lock lock(mutex_);
  if (thread.epoch_ != epoch()) return nullptr;
  // An id from before the start would make every later snapshot fail.
  if (!current_.stacks.has(key.stack) || !current_.scopes.has(key.scope)) return nullptr;
  Record* added = thread.records_.insert(key, std::move(record)).get();
  record_count_.add(1);
  return added;
}

void Session::before_fork() { mutex_.lock(); }

void Session::after_fork_in_parent() { mutex_.unlock(); }

void Session::after_fork_in_child(ThreadState* forking_thread) {
  // The other threads do not exist here, and may have been halfway through a record.
  threads_.assign(1, forking_thread);
  // A child cannot use its parent's devices, so their calls are left as they lie.
  static_cast<void>(
      new std::shared_ptr(std::exchange(forking_thread->pending_, std::make_shared<PendingCalls>(*this))));
  begin_epoch();
  mutex_.unlock();
}

}  // namespace opprof
