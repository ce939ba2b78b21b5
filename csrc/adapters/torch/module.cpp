// The module's entry, and its callbacks from PyTorch.
#include "link.h"
#include "observer.h"
#include "packed_weights.h"

namespace opprof::pytorch {
namespace {

std::atomic<const Host*> host = nullptr;
std::array<at::CallbackHandle, 2> handles{};

thread_local Observer* observer = nullptr;
thread_local bool thread_is_ending = false;

struct ObserverOwner {
  std::unique_ptr<Observer> owned = std::make_unique<Observer>(*host.load());

  ~ObserverOwner() {
    observer = nullptr;
    thread_is_ending = true;
  }
};

// PyTorch would print what a callback throws, once for each op.
template <class Work>
void with_observer(const Work& work) {
  try {
    if (observer == nullptr && !thread_is_ending) {
      thread_local const ObserverOwner owner;
      observer = owner.owned.get();
    }
    if (observer != nullptr) work(*observer);
  } catch (const c10::Error& error) {
    opprof_note((std::string("Some PyTorch ops were left out: ") + error.what_without_backtrace()).c_str());
  } catch (const std::exception& error) {
    opprof_note((std::string("Some PyTorch ops were left out: ") + error.what()).c_str());
  }
}

std::unique_ptr<at::ObserverContext> on_begin(const at::RecordFunction& function) {
  with_observer([&](Observer& seen) { seen.begin(function); });
  return nullptr;
}

void on_end(const at::RecordFunction& function, at::ObserverContext* /*context*/) {
  with_observer([&](Observer& seen) { seen.end(&function, function.outputs(), false); });
  if (tries_fixes.load(std::memory_order_relaxed)) host.load()->note_op_end();
}

struct RangeContext final : at::ObserverContext {
  std::shared_ptr<Range> range;
};

std::unique_ptr<at::ObserverContext> on_range_begin(const at::RecordFunction& function) {
  // An asynchronous range, such as a collective's, does not enclose what its thread does meanwhile.
  if (function.isAsync()) return nullptr;
  auto context = std::make_unique<RangeContext>();
  with_observer([&](Observer& seen) { context->range = seen.open_range(function.name()); });
  return context;
}

void on_range_end(const at::RecordFunction& /*function*/, at::ObserverContext* context) {
  const auto* const ours = static_cast<RangeContext*>(context);
  if (ours == nullptr || !ours->range) return;
  opprof_close_span(ours->range->span);
  ours->range->has_ended = true;
}

void attach(const Host* python) {
  host = python;
  if (handles[0] != at::INVALID_CALLBACK_HANDLE) return;
  handles = {
      at::addGlobalCallback(at::RecordFunctionCallback(on_begin, on_end)
                                .scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION})
                                .needsInputs(true)),
      at::addGlobalCallback(
          at::RecordFunctionCallback(on_range_begin, on_range_end).scopes({at::RecordScope::USER_SCOPE}))};
}

// Calls that are under way still get their ends.
void detach() {
  forget_packed_weights();
  for (const at::CallbackHandle handle : std::exchange(handles, {})) {
    if (handle != at::INVALID_CALLBACK_HANDLE) at::removeCallback(handle);
  }
}

constexpr Module kModule{
    .attach = attach,
    .detach = detach,
    .expect_gpu = [] { uses_gpu = true; },
    .begin = [](const void* token,
                const char* name) { with_observer([&](Observer& seen) { seen.begin(token, name); }); },
    .end = [](const void* token,
              bool failed) { with_observer([&](Observer& seen) { seen.end(token, {}, failed); }); },
    .locate = [](Place* place) { with_observer([&](Observer& seen) { seen.locate(*place); }); },
};

}  // namespace

RunningOp running_op() noexcept { return observer != nullptr ? observer->running() : RunningOp{}; }

}  // namespace opprof::pytorch

extern "C" OPPROF_EXPORT const opprof::pytorch::Module* opprof_torch_module() {
  return &opprof::pytorch::kModule;
}
