#include "device/gpu_hold.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace opprof::gpu {
namespace {

// An op may itself wait for the stream, or load a module, which does. The deadline is what rules out a
// deadlock then.
constexpr std::chrono::milliseconds kLongestHold{20};

struct Gate {
  std::mutex mutex;
  std::condition_variable opened;
  bool is_open = false;
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::now() + kLongestHold;
};

class GateHold final : public Hold {
 public:
  ~GateHold() override {
    const std::scoped_lock lock(gate->mutex);
    gate->is_open = true;
    gate->opened.notify_one();
  }

  const std::shared_ptr<Gate> gate = std::make_shared<Gate>();
};

// On the driver's thread, perhaps long after the hold has ended.
void wait_at_gate(void* data) {
  const std::unique_ptr<std::shared_ptr<Gate>> owned(static_cast<std::shared_ptr<Gate>*>(data));
  Gate& gate = **owned;
  std::unique_lock lock(gate.mutex);
  gate.opened.wait_until(lock, gate.deadline, [&] { return gate.is_open; });
}

void wait_at_hip_gate(Stream /*stream*/, Status /*status*/, void* data) { wait_at_gate(data); }

}  // namespace

std::unique_ptr<Hold> hold_stream(const Driver& driver, Stream stream) {
  auto hold = std::make_unique<GateHold>();
  auto* const for_driver = new std::shared_ptr<Gate>(hold->gate);
  const Status status = driver.vendor == Vendor::kCuda
                            ? driver.attempt(driver.launch_host_function, stream, wait_at_gate, for_driver)
                            : driver.attempt(driver.add_callback, stream, wait_at_hip_gate, for_driver, 0U);
  if (status == kSuccess) return hold;
  delete for_driver;
  return nullptr;
}

}  // namespace opprof::gpu
