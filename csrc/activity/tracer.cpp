// Decides when CUPTI is used and when events are, and says so in the profile.
#include "activity/tracer.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "activity/collector.h"
#include "activity/run_timer.h"
#include "core/profiler_time.h"
#include "core/session.h"
#include "device/gpu_device.h"
#include "platform/libraries.h"

namespace opprof::activity {
namespace {

constexpr std::string_view kCudaPrefix = "cuda:";
constexpr const char* kEventsAskedFor = "gpu_timer asks for events";

enum class Phase : uint8_t { kUndecided, kTracing, kOnEvents };

// A forked child gets a new one.
struct State {
  std::mutex control;  // held while attaching, settling or detaching
  std::atomic<Phase> phase{Phase::kUndecided};
  std::atomic<bool> has_traced{false};
  std::atomic<bool> has_used_events{false};
  std::atomic<bool> has_ever_attached{false};
  std::chrono::milliseconds longest_device_wait = std::chrono::minutes(1);  // guarded by `control`

  std::mutex mutex;    // guards the rest
  std::string reason;  // for events
  std::string library;
  std::string other_profiler;
  std::vector<std::string> package_folders;
  bool is_forked = false;
};

State* process_state = new State;  // NOLINT(bugprone-throwing-static-initialization)

bool is_cuda(const Device& device) {
  return std::string_view(device.name()).substr(0, kCudaPrefix.size()) == kCudaPrefix;
}

uint32_t ordinal_of(const Device& device) {
  const std::string& name = device.name();
  uint32_t ordinal = 0;
  std::from_chars(name.data() + kCudaPrefix.size(), name.data() + name.size(), ordinal);
  return ordinal;
}

// Asks without starting CUDA, which would break it for a later fork.
bool has_program_started_cuda() {
  if (!system::is_library_loaded("libcuda.so.1")) return false;
  void* const count = system::find_symbol(system::load_library({"libcuda.so.1"}).handle, "cuDeviceGetCount");
  int devices = 0;
  return count != nullptr && reinterpret_cast<gpu::Status (*)(int*)>(count)(&devices) == gpu::kSuccess &&
         devices > 0;
}

const cupti::Library& find_library(State& state) {
  int version = 13'000;
  try {
    const gpu::Driver& driver = gpu::Driver::of(gpu::Vendor::kCuda);
    driver.require(driver.version, &version);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): CUPTI then fails too, and says why
  }
  const std::scoped_lock lock(state.mutex);
  return cupti::Library::find(state.package_folders, version / 1000);
}

// That CUPTI is missing or in use is no failure, unless the user asked for it.
void fall_back(State& state, const std::string& reason, bool is_failure) {
  {
    const std::scoped_lock lock(state.mutex);
    state.reason = reason;
  }
  state.phase = Phase::kOnEvents;
  Session& session = Session::instance();
  if (!is_failure && session.options().gpu_timer.get() != GpuTimer::kActivity) return;
  const std::string note = "Activity records cannot be used: " + reason + ". GPU ops are timed by events.";
  session.add_note(note);
  std::fputs(("opprof: " + note + "\n").c_str(), stderr);
}

// These three need `control` held.
void let_go(bool leaves_records_on) {
  Collector& collector = Collector::current();
  if (!Session::instance().is_stopped()) collector.with_trace([](Trace& trace) { trace.spoil_open_runs(); });
  collector.detach(leaves_records_on);
}

void settle(State& state, RunId run) {
  const Collector::Outcome outcome = Collector::current().settle(run, state.longest_device_wait);
  if (outcome == Collector::Outcome::kDone) return;
  const bool is_silent = outcome == Collector::Outcome::kSilent;
  fall_back(state,
            is_silent ? "CUPTI stopped delivering them, as when another profiler starts"
                      : "a GPU did not finish its work within a minute",
            true);
  let_go(is_silent);
}

void finish(State& state) {
  settle(state, 0);
  if (Collector::current().is_attached()) let_go(false);
}

// A host function in a stream may need the GIL, and the holder of `control` may be waiting for that stream.
template <class Act>
void with_control(const Act& act) {
  State& state = *process_state;
  gpu::run_wait([&] {
    const std::scoped_lock lock(state.control);
    act(state);
  });
}

void give_way(const std::string& reason, bool is_failure = false) {
  with_control([&](State& state) {
    if (state.phase != Phase::kTracing) return;
    finish(state);
    if (state.phase == Phase::kTracing) fall_back(state, reason, is_failure);
  });
}

std::string write_section(Snapshot& snapshot) {
  State& state = *process_state;
  if (state.phase == Phase::kTracing) with_control([](State& same) { settle(same, 0); });
  if (!state.has_traced && !state.has_used_events) return "";
  Session& session = Session::instance();
  const uint32_t epoch = session.epoch();
  const auto results = Collector::current().with_trace([](Trace& trace) {
    // The GPU stands idle while a result is taken.
    trace.note_pause();
    auto copy = std::make_shared<Results>(trace.results());
    copy->missing = std::max<int64_t>(0, trace.count_missing() - copy->dropped);
    return copy;
  });
  if (results->gpus.empty() && !results->has_problems() && !state.has_used_events) return "";
  snapshot.last_steps.emplace_back(
      [results, epoch, &session](Snapshot& whole) { results->add_to(whole, session, epoch); });

  const std::scoped_lock lock(state.mutex);
  JsonWriter json;
  json.object([&] {
    json.key("timer").value(!state.has_traced ? "events" : state.has_used_events ? "both" : "activity");
    if (!state.reason.empty()) json.key("reason").value(state.reason);
    if (!state.has_traced) return;
    json.key("library").value(state.library);
    results->write_counts(json);
  });
  return json.take();
}

void attach(State& state) {
  const cupti::Library* library = nullptr;
  try {
    library = &find_library(state);
    Collector::current().attach(*library);
  } catch (const HeldByAnother& error) {
    return fall_back(state, error.what(), false);
  } catch (const DeviceError& error) {
    return fall_back(state, error.what(), library != nullptr);
  }
  {
    const std::scoped_lock lock(state.mutex);
    state.library = library->name.substr(library->name.rfind('/') + 1);
  }
  state.has_traced = true;
  state.phase = Phase::kTracing;
  // Handlers run in reverse order, so this one runs while CUDA and CUPTI still work. A profile may be saved
  // after that.
  if (!state.has_ever_attached.exchange(true)) {
    std::atexit([] {
      const std::scoped_lock lock(process_state->control);
      if (process_state->phase.exchange(Phase::kOnEvents) == Phase::kTracing) finish(*process_state);
    });
  }
}

void decide(State& state) {
  const std::scoped_lock control(state.control);
  Session& session = Session::instance();
  if (state.phase != Phase::kUndecided || session.is_stopped()) return;
  session.add_section("gpu_timer", write_section);
  std::string obstacle;
  {
    const std::scoped_lock lock(state.mutex);
    if (state.is_forked) obstacle = "CUPTI does not survive a fork";
    if (!state.other_profiler.empty()) obstacle = state.other_profiler + " needs CUPTI";
  }
  if (session.options().gpu_timer.get() == GpuTimer::kEvents) obstacle = kEventsAskedFor;
  obstacle.empty() ? attach(state) : fall_back(state, obstacle, false);
}

class CudaTracer final : public KernelTracer {
 public:
  CudaTracer() noexcept {
    install(*this);
    system::on_fork([] {}, [] {}, leave_parents_state);
  }

  std::shared_ptr<TracedRun> trace_run(Device& device, bool is_own_run) override {
    if (!is_cuda(device)) return nullptr;
    State& state = *process_state;
    const Options& options = Session::instance().options();
    if (state.phase == Phase::kUndecided) decide(state);
    if (state.phase == Phase::kTracing && options.gpu_timer.get() == GpuTimer::kEvents)
      give_way(kEventsAskedFor);
    if (state.phase == Phase::kTracing && Collector::current().has_foreign_clock())
      give_way("their times do not agree with CUPTI's clock", true);
    if (state.phase != Phase::kTracing) {
      if (!state.has_used_events) state.has_used_events = true;
      return nullptr;
    }
    if (Collector::current().has_overdue_buffer()) {
      gpu::run_wait([&] {
        // Its holder may be waiting for work that needs this very launch. A later op tries again.
        if (const std::unique_lock lock{state.control, std::try_to_lock})
          Collector::current().fetch_buffers();
      });
    }
    if (!is_own_run || options.sync.get() || options.flush_cache.get())
      Collector::current().with_trace([](Trace& trace) { trace.results().has_true_idle_time = false; });
    return make_traced_run(ordinal_of(device), is_own_run,
                           [](RunId run) { with_control([&](State& same) { settle(same, run); }); });
  }

  bool is_tracing(const Device& device) const override {
    return process_state->phase == Phase::kTracing && is_cuda(device);
  }

  void after_start() override {
    State& state = *process_state;
    if (state.phase != Phase::kUndecided) {
      with_control([](State& same) {
        if (same.phase == Phase::kTracing) finish(same);
        Collector::current().clear();
        same.has_traced = same.has_used_events = false;
        same.phase = Phase::kUndecided;
        const std::scoped_lock lock(same.mutex);
        same.reason.clear();
      });
    }
    // Otherwise the first op on a GPU decides. An engine in C may time its own kernels, and would have
    // them counted twice.
    Session& session = Session::instance();
    const GpuTimer wanted = session.options().gpu_timer.get();
    if (wanted == GpuTimer::kActivity ||
        (wanted == GpuTimer::kAuto && session.embedder() != nullptr && has_program_started_cuda())) {
      const ProfilerTime not_the_programs(ThreadState::current());
      decide(state);
    }
  }

  void after_stop() override {
    if (process_state->phase != Phase::kTracing) return;
    with_control([](State& state) {
      finish(state);
      state.phase = Phase::kOnEvents;
    });
  }

  void after_pause() override {
    if (process_state->phase == Phase::kTracing)
      Collector::current().with_trace([](Trace& trace) { trace.note_pause(); });
  }

 private:
  // Another thread may have held any lock.
  static void leave_parents_state() {
    State& parents = *std::exchange(process_state, new State);
    process_state->is_forked = parents.is_forked || parents.has_ever_attached;
    if (parents.mutex.try_lock()) process_state->package_folders = std::move(parents.package_folders);
    Collector::abandon_current();
  }
};

// Never destroyed: a session may be stopped while the process exits.
[[maybe_unused]] const CudaTracer* const tracer = new CudaTracer;  // NOLINT(*-throwing-static-initialization)

}  // namespace

void set_package_folders(std::vector<std::string> folders) {
  const std::scoped_lock lock(process_state->mutex);
  process_state->package_folders = std::move(folders);
}

void set_other_profiler(const std::string& name) {
  {
    const std::scoped_lock lock(process_state->mutex);
    process_state->other_profiler = name;
  }
  if (!name.empty()) give_way(name + " needs CUPTI");
}

void set_longest_device_wait_ms(int64_t wait_ms) {
  with_control([&](State& state) { state.longest_device_wait = std::chrono::milliseconds(wait_ms); });
}

std::string check_cupti() {
  State& state = *process_state;
  const cupti::Library& library = find_library(state);
  const std::scoped_lock lock(state.control);
  if (state.phase == Phase::kTracing) return library.name;
  try {
    const Subscription brief(library, [](void*, uint32_t, uint32_t, const void*) {});
  } catch (const DeviceError& error) {
    throw DeviceError(library.name + " loads, but " + error.what());
  }
  return library.name;
}

}  // namespace opprof::activity
