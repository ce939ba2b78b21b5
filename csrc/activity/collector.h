// Takes CUPTI's callbacks and buffers, from any thread, into a `Trace`.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "activity/subscription.h"
#include "activity/trace.h"

namespace opprof::activity {

// CUPTI calls back with its own locks held, so nothing may call it while holding `mutex_`.
// The caller keeps attach, settle, fetch_buffers and detach from running side by side.
class Collector {
 public:
  // The one that CUPTI calls. It is never destroyed: CUPTI returns buffers while the process exits.
  static Collector& current();
  // For a forked child, in which the locks may be held for good.
  static void abandon_current();

  // Throws DeviceError.
  void attach(const cupti::Library& library);
  void detach(bool leaves_records_on);
  bool is_attached() const { return is_attached_; }
  bool has_foreign_clock() const { return has_foreign_clock_; }
  void clear();

  enum class Outcome : uint8_t { kDone, kTimedOut, kSilent };
  // Waits for the records of one run or, given 0, of all launches so far. Afterwards none is awaited.
  Outcome settle(RunId run, std::chrono::milliseconds longest_device_wait);

  // CUPTI 13 gives each thread a buffer, and by itself returns only full ones. So the records of a thread
  // that seldom launches would come after their launches have been forgotten.
  bool has_overdue_buffer() const { return has_overdue_buffer_; }
  // Asks for the buffers whose work has ended. It waits for no device.
  void fetch_buffers();

  // The calling thread's launches go to the run between these two.
  void open_run(RunId run, bool is_first_span);
  void close_run(RunId run);

  template <class Use>
  auto with_trace(const Use& use) {
    const std::scoped_lock lock(mutex_);
    return use(*trace_);
  }

 private:
  static void on_api_call(void* user, uint32_t domain, uint32_t id, const void* data) noexcept;
  static void on_buffer_request(uint8_t** buffer, size_t* bytes, size_t* most_records) noexcept;
  static void on_buffer_return(gpu::Context context, uint32_t stream, uint8_t* buffer, size_t bytes,
                               size_t used_bytes) noexcept;

  void enter_api(ApiRole role, Correlation correlation);
  void exit_api(ApiRole role, const cupti::ApiCall& call);
  uint8_t* lend_buffer();
  void take_buffer(gpu::Context context, uint32_t stream, uint8_t* buffer, size_t used_bytes);
  int64_t now_ns() const;

  std::atomic<bool> is_attached_{false};
  std::atomic<uint32_t> attachment_{0};  // counts them
  std::atomic<bool> has_foreign_clock_{false};
  std::atomic<bool> has_overdue_buffer_{false};
  std::atomic<int> captures_{0};
  const cupti::Library* library_ = nullptr;
  std::optional<LaunchCalls> calls_;
  std::optional<Subscription> subscription_;

  std::mutex mutex_;
  std::condition_variable buffer_returned_;
  Timescale timescale_;
  std::unique_ptr<Trace> trace_ = std::make_unique<Trace>();
  std::map<uint8_t*, uint64_t> lent_;  // with the trace's number for each, or 0 if it was an earlier trace's
  std::vector<uint8_t*> spare_;
};

}  // namespace opprof::activity
