#include "activity/device_wait.h"

#include <future>
#include <memory>
#include <set>

#include "device/gpu_driver.h"

namespace opprof::activity {
namespace {

void synchronize(const gpu::Driver& driver, gpu::Context context) {
  if (driver.attempt(driver.push_context, context) != gpu::kSuccess) return;
  driver.attempt(driver.synchronize_device);
  driver.attempt(driver.pop_context, &context);
}

}  // namespace

bool wait_for_gpus(std::chrono::milliseconds most) {
  const gpu::Driver& driver = gpu::Driver::of(gpu::Vendor::kCuda);
  std::set<gpu::Context> contexts;
  gpu::Context context = nullptr;
  if (driver.attempt(driver.current_context, &context) == gpu::kSuccess && context != nullptr)
    contexts.insert(context);
  for (int ordinal = 0; ordinal < driver.devices; ++ordinal) {
    // Retaining a context that does not exist would create it.
    unsigned flags = 0;
    int is_active = 0;
    driver.attempt(driver.context_state, ordinal, &flags, &is_active);
    if (is_active != 0 && driver.attempt(driver.retain_context, &context, ordinal) == gpu::kSuccess)
      contexts.insert(context);
  }
  // The driver has no wait with a time limit, so another thread waits, and is left behind if need be.
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> waited = done->get_future();
  std::thread waiter = system::start_thread([&driver, contexts, done] {
    for (gpu::Context each : contexts) synchronize(driver, each);
    done->set_value();
  });
  const bool has_ended = waited.wait_for(most) == std::future_status::ready;
  has_ended ? waiter.join() : waiter.detach();
  return has_ended;
}

}  // namespace opprof::activity
