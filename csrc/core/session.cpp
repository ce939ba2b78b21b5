#include "core/session.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stdexcept>

#include "core/kernel_tracer.h"
#include "device/cpu_device.h"
#include "opprof.h"
#include "platform/system.h"

int opprof_recording_flag = 0;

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

// For the macros of opprof.h.
void publish_state(const Session& session) {
  if (&session != Session::instance_if_made()) return;
  __atomic_store_n(&opprof_recording_flag, session.is_recording() ? 1 : 0, __ATOMIC_RELAXED);
}

}  // namespace

Session::Session(Clock& clock, Device& host)
    : clock_(clock), host_(host), clock_cost_ns_(clock.cost_ns()), devices_{&host} {}

SingleWriter<Session*> Session::made_instance_;

Session& Session::instance() {
  static Session* const session = [] {
    made_instance_.set(make_process_session());
    return made_instance_.get();
  }();
  return *session;
}

void Session::start() {
  {
    const Lock lock(mutex_);
    begin_epoch();
    state_.set(State::kRecording);
    publish_state(*this);
  }
  if (KernelTracer* tracer = KernelTracer::of(*this)) tracer->after_start();
}

void Session::stop() {
  {
    const Lock lock(mutex_);
    enter(State::kStopped);
  }
  if (KernelTracer* tracer = KernelTracer::of(*this)) tracer->after_stop();
}

void Session::pause() {
  {
    const Lock lock(mutex_);
    if (state_.get() == State::kRecording) enter(State::kPaused);
  }
  if (KernelTracer* tracer = KernelTracer::of(*this)) tracer->after_pause();
}

void Session::resume() {
  const Lock lock(mutex_);
  if (state_.get() == State::kPaused) enter(State::kRecording);
}

void Session::begin_epoch() {
  // A thread may be reading its table right now, so each clears its own when it joins.
  auto room_for_events = std::make_shared<std::atomic<int64_t>>(Track::kMostEvents);
  current_ = {};
  current_.room_for_events = std::move(room_for_events);
  current_.starter_os_id = system::thread_id();
  current_.resumed_at_ns = clock_.now_ns();
  current_.began_at_unix_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  began_at_ns_.set(current_.resumed_at_ns);
  record_count_.set(0);
  lost_ = 0;
  epoch_.add(1);
}

void Session::enter(State state) {
  current_.wall_before_pause_ns = wall_ns();
  current_.resumed_at_ns = clock_.now_ns();
  state_.set(state);
  publish_state(*this);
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
  const bool has_room = ops_.has(op) || names_by_library_[op.library]++ < kMostNamesEver;
  return has_room ? ops_.intern(op) : other_ops_of(op);
}

DtypeId Session::intern_dtype(const std::string& name) {
  const Lock lock(mutex_);
  return static_cast<DtypeId>(dtypes_.intern(name));
}

CounterId Session::intern_counter(const std::string& name) {
  const Lock lock(mutex_);
  return counters_.intern(name);
}

LabelsId Session::extend_labels(LabelsId labels, const Label& label) {
  const Lock lock(mutex_);
  const LabelsId id = labels_.extend(labels, label);
  if (id == 0) lost_ |= kLostLabels;
  return id;
}

void Session::add_section(const std::string& name, SectionWriter write) {
  const Lock lock(mutex_);
  sections_[name] = std::move(write);
}

OpName Session::op_name(OpId op) {
  const Lock lock(mutex_);
  return ops_[op];
}

std::string Session::device_name(DeviceId device) {
  const Lock lock(mutex_);
  return devices_.at(device)->name();
}

int64_t Session::recorded_ns() {
  const Lock lock(mutex_);
  return wall_ns();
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
  if (notes.size() > kMostNotes || std::find(notes.begin(), notes.end(), note) != notes.end()) return;
  notes.push_back(notes.size() < kMostNotes ? note
                                            : "There were too many notes, so later ones are left out.");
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

void Session::before_fork() { mutex_.lock(); }

void Session::after_fork_in_parent() { mutex_.unlock(); }

void Session::after_fork_in_child(ThreadState* forking_thread) {
  // The other threads do not exist here, and may have been halfway through a record.
  threads_.assign(1, forking_thread);
  forking_thread->os_id_ = system::thread_id();
  // A child cannot use its parent's devices, so it leaks their pending calls instead of releasing them.
  static_cast<void>(
      new std::shared_ptr(std::exchange(forking_thread->pending_, std::make_shared<PendingCalls>(*this))));
  begin_epoch();  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the leak above is meant
  mutex_.unlock();
}

}  // namespace opprof
