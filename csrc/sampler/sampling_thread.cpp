#include "sampler/sampling_thread.h"

#include <chrono>
#include <random>

#include "platform/sampling.h"
#include "platform/system.h"

namespace opprof::sampler {
namespace {

class SystemScheduler final : public Scheduler {
 public:
  std::optional<int64_t> cpu_ns_of(int64_t os_id) override { return system::cpu_ns_of(os_id); }
  int64_t queued_ns_of(int64_t os_id) override { return system::queued_ns_of(os_id); }
  std::optional<bool> is_waiting(int64_t os_id) override { return system::is_waiting(os_id); }
  void nap() override { std::this_thread::sleep_for(std::chrono::microseconds(15)); }
};

}  // namespace

Scheduler& system_scheduler() {
  static auto* const scheduler = new SystemScheduler;
  return *scheduler;
}

SamplingThread::SamplingThread(Sampler& sampler, Session& session) : sampler_(sampler), session_(session) {
  thread_ = system::start_thread([this] { run(); });
}

SamplingThread::~SamplingThread() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  woken_.notify_one();
  thread_.join();
  system::wait_until_gone(os_id_);
}

void SamplingThread::run() {
  using std::chrono::nanoseconds;
  using std::chrono::steady_clock;
  // With many busy threads or deep stacks the rate drops, so that ticks take at most a tenth of one CPU.
  constexpr int64_t kPeriodOverCost = 10;
  os_id_ = system::thread_id();
  system::become_sampling_thread();
  // Random gaps keep the ticks from falling into step with a loop of the program's.
  std::minstd_rand random(os_id_);
  std::uniform_real_distribution<double> jitter(0.5, 1.5);
  int64_t mean_cost_ns = 0;
  auto ticked_at = steady_clock::now();
  std::unique_lock lock(mutex_);
  while (true) {
    const int64_t wanted_ns = 1'000'000'000 / std::max(1, session_.options().sample_rate.get());
    const auto period_ns = static_cast<double>(std::max(wanted_ns, kPeriodOverCost * mean_cost_ns));
    const auto due = ticked_at + nanoseconds(static_cast<int64_t>(period_ns * jitter(random)));
    if (woken_.wait_until(lock, due, [this] { return is_ending_; })) return;
    lock.unlock();
    ticked_at = steady_clock::now();
    const int64_t cpu_before_ns = system::thread_cpu_ns();
    try {
      sampler_.tick();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next sample gets this one's time
    }
    mean_cost_ns += (system::thread_cpu_ns() - cpu_before_ns - mean_cost_ns) / 16;
    lock.lock();
  }
}

}  // namespace opprof::sampler
