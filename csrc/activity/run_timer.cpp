#include "activity/run_timer.h"

#include "activity/collector.h"

namespace opprof::activity {
namespace {

// A run is paused while its op compiles, so it may have several spans. Its first stamp stands for all of
// it: that stamp has the whole time, and holds the run until it is discarded.
Stamp stamp_of(RunId run, bool is_first) { return static_cast<Stamp>((run << 1U) | (is_first ? 1U : 0U)); }
RunId run_of(Stamp stamp) { return static_cast<RunId>(stamp) >> 1U; }
bool is_first(Stamp stamp) { return (stamp & 1) != 0; }

struct NextSpan {
  RunId run;
  bool is_first;
};
thread_local NextSpan next_span;

class KernelTimer final : public Device {
 public:
  KernelTimer(uint32_t ordinal, void (*wait)(RunId))
      : Device("cuda:" + std::to_string(ordinal)), wait_(wait) {}

  Stamp begin_span(Stream /*stream*/) override {
    Collector::current().open_run(next_span.run, next_span.is_first);
    return stamp_of(next_span.run, std::exchange(next_span.is_first, false));
  }

  Stamp end_span(Stream /*stream*/, Stamp begun) override {
    Collector::current().close_run(run_of(begun));
    next_span = {run_of(begun), false};
    return stamp_of(run_of(begun), false);
  }

  void discard(Stamp stamp) noexcept override {
    if (is_first(stamp))
      Collector::current().with_trace([&](Trace& trace) { trace.release_run(run_of(stamp)); });
  }

  bool has_reached(Stamp stamp) override {
    return Collector::current().with_trace([&](Trace& trace) { return trace.has_ended(run_of(stamp)); });
  }

  void wait_for(Stamp stamp) override {
    if (!has_reached(stamp)) wait_(run_of(stamp));
  }

  // That the stream has been waited for does not mean that its records have come.
  int64_t elapsed_ns(Stamp start, Stamp /*end*/) override {
    if (!is_first(start)) return 0;
    const RunId run = run_of(start);
    std::optional<int64_t> ns;
    const auto take_time = [&](Trace& trace) { ns = trace.take_time_ns(run); };
    const bool has_ended = Collector::current().with_trace([&](Trace& trace) {
      if (!trace.has_ended(run)) return false;
      take_time(trace);
      return true;
    });
    if (!has_ended) {
      wait_(run);
      Collector::current().with_trace(take_time);
    }
    if (!ns) throw DeviceError("CUPTI gave no time for a kernel");
    return *ns;
  }

  // The core does all else on the real device.
  Stamp stamp(Stream /*stream*/) override { refuse(); }
  void* allocate(size_t /*bytes*/) noexcept override { return nullptr; }
  void release(void* /*memory*/) noexcept override {}
  void fill(void* /*memory*/, size_t /*bytes*/, Stream /*stream*/) override { refuse(); }
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/, Stream /*stream*/) override { refuse(); }
  bool flush_caches(Stream /*stream*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw DeviceError("a timer of kernels can only time spans"); }

  void (*wait_)(RunId);
};

Device& timer_of(uint32_t ordinal, void (*wait)(RunId)) {
  // Never destroyed: pending calls point to them.
  static std::array<std::atomic<KernelTimer*>, UINT8_MAX + 1> timers;
  std::atomic<KernelTimer*>& known = timers.at(ordinal);
  if (known == nullptr) known = new KernelTimer(ordinal, wait);
  return *known;
}

class Run final : public TracedRun {
 public:
  Run(Device& timer, RunId id) : timer_(timer), id_(id) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() override {
    Collector::current().with_trace([&](Trace& trace) { trace.release_run(id_); });
  }

  Device& timer() override { return timer_; }

  void attribute(const Key& key, int thread) override {
    Collector::current().with_trace([&](Trace& trace) { trace.attribute_run(id_, {key, thread}); });
  }

 private:
  Device& timer_;
  RunId id_;
};

}  // namespace

std::shared_ptr<TracedRun> make_traced_run(uint32_t ordinal, bool is_own, void (*wait)(RunId)) {
  static std::atomic<RunId> last_run{0};
  const RunId id = ++last_run;
  auto run = std::make_shared<Run>(timer_of(ordinal, wait), id);
  Collector::current().with_trace([&](Trace& trace) { trace.add_run(id, is_own); });
  next_span = {id, true};
  return run;
}

}  // namespace opprof::activity
