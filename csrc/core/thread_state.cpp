#include "core/thread_state.h"

#include <algorithm>

#include "core/session.h"
#include "platform/system.h"

namespace opprof {
namespace {

thread_local ThreadState* current_state = nullptr;

void end_thread(void* state) {
  current_state = nullptr;
  delete static_cast<ThreadState*>(state);
}

constexpr char kNoRealCaller = 0;

}  // namespace

// Defined here, so that every library sees one address.
const void* const Owners::kAnyCaller = &kNoRealCaller;

ThreadState::ThreadState(Session& session)
    : session_(session), pending_(std::make_shared<PendingCalls>(session)) {
  session.add_thread(*this);
}

ThreadState::~ThreadState() { session_.end_thread(*this); }

void ThreadState::pause() {
  absorb_pause();
  session_.pause();
  if (open_calls_ > 0) paused_at_ns_ = session_.clock().now_ns();
}

void ThreadState::resume() {
  absorb_pause();
  session_.resume();
  paused_at_ns_.reset();
}

void ThreadState::absorb_pause() {
  if (!paused_at_ns_) return;
  const std::scoped_lock lock(session_.mutex_);
  const bool goes_on = !session_.is_recording();
  const int64_t until_ns = goes_on ? session_.clock().now_ns() : session_.current_.resumed_at_ns;
  ledger_.occupied_ns += std::max<int64_t>(0, until_ns - *paused_at_ns_);
  paused_at_ns_ = goes_on ? std::optional(until_ns) : std::nullopt;
}

void ThreadState::open_scope(const Scope* around, std::string name) {
  if (!session_.has_native_scopes()) session_.has_native_scopes_.set(true);
  scopes_.push_back(Scope::open(Scope::later_of(around, scope()), std::move(name)));
}

void ThreadState::close_scope() {
  if (!scopes_.empty()) scopes_.pop_back();
}

Track& ThreadState::track(DeviceId device, Stream stream) {
  if (const auto known = tracks_.find({device, stream}); known != tracks_.end()) return *known->second;
  const auto added = session_.add_track(*this, device, stream);
  tracks_[{device, stream}] = added;
  if (device == kHostDevice) host_track_ = added.get();
  return *added;
}

ThreadState& ThreadState::current() {
  ThreadState* state = current_state;
  if (state == nullptr) {
    current_state = state = new ThreadState(Session::instance());
    system::at_thread_exit(end_thread, state);
  }
  return *state;
}

}  // namespace opprof
