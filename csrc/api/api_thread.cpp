#include "api/api_thread.h"

namespace opprof::api {

namespace {

std::atomic<uint64_t> last_serial{0};

}  // namespace

ApiThread::ApiThread(ThreadState& state) : state_(state), serial_(++last_serial) {}

ApiThread& ApiThread::make() {
  ThreadState& state = ThreadState::current();
  std::shared_ptr<ApiThread> made(new ApiThread(state), [](ApiThread* ended) {
    current_ = nullptr;
    // Only spare calls are freed here. The engine must still end those that are open.
    while (ended->spare_ != nullptr) delete std::exchange(ended->spare_, ended->spare_->next_spare);
    delete ended;
  });
  current_ = made.get();
  state.keep_until_end(std::move(made));
  return *current_;
}

void ApiThread::add_spare() {
  spare_ = new opprof_call;
  spare_->thread = this;
  spare_->thread_serial = serial_;
}

uint32_t ApiThread::learn(const Name& name) {
  const uint32_t epoch = state_.session().epoch();
  if (std::exchange(epoch_, epoch) != epoch || resolved_.size() > PathInterner<Frame>::kCapacity)
    resolved_ = {};
  return resolved_.insert(
      name, name.outer == kNoScope ? api::stack_of(name.id) : api::scope_of(name.id, name.outer));
}

}  // namespace opprof::api
