// CUPTI's callbacks and activity records. As with the real one, a record is put into a buffer at the launch
// and is complete only when its work has ended, and buffers come back late, out of order and on another
// thread. Each thread fills a buffer of its own, as with CUPTI 13.
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <list>
#include <set>
#include <thread>

#include "simulator.h"

namespace sim::cupti {
namespace {

enum Result : int {
  kOk = 0,
  kInvalidParameter = 1,
  kInvalidOperation = 7,
  kNoMoreRecords = 12,
  kHasSubscriber = 39
};
enum Kind : std::uint32_t { kCopy = 1, kMemset = 2, kKernel = 10, kMarker = 12, kPeerCopy = 22 };
enum Domain : std::uint32_t { kDriver = 1, kRuntime = 2 };
enum Function : std::uint32_t {
  kLaunch = 1,
  kGraphLaunch,
  kMemcpy,
  kFill,
  kBeginCapture,
  kEndCapture,
  kOther
};

constexpr const char* kFunctionNames[][kOther] = {
    {"cuLaunchKernel", "cuGraphLaunch", "cuMemcpyAsync", "cuMemsetD8Async", "cuStreamBeginCapture_v2",
     "cuStreamEndCapture", "cuLaunchHostFunc"},
    {"cudaLaunchKernel_v7000", "cudaGraphLaunch_v10000", "cudaMemcpyAsync_v3020", "cudaMemsetAsync_v3020",
     "cudaStreamBeginCapture_v10000", "cudaStreamEndCapture_v10000", "cudaGetDevice_v3020"}};

struct CallbackData {
  std::uint32_t site;
  const char* function;
  const void* parameters;
  void* result;
  const char* symbol;
  void* context;
  std::uint32_t context_id;
  std::uint64_t* data;
  std::uint32_t correlation;
};

using Callback = void (*)(void*, std::uint32_t, std::uint32_t, const void*);
using Request = void (*)(std::uint8_t**, std::size_t*, std::size_t*);
using Return = void (*)(void*, std::uint32_t, std::uint8_t*, std::size_t, std::size_t);

struct Buffer {
  int thread = 0;
  std::uint8_t* memory = nullptr;
  std::size_t bytes = 0, used = 0;
  bool is_full = false;
  std::vector<std::pair<std::uint8_t*, Nanoseconds>> ends;  // where a record's times lie, and when it ends
  Nanoseconds last_end_ns = 0;
};

struct Tracing {
  std::mutex mutex, delivery;
  // What a test may set. By default another profiler holds CUPTI, so that ops are timed by events.
  std::map<std::string, long, std::less<>> settings;
  Callback callback = nullptr;
  bool enabled_callbacks[kRuntime + 1][kOther + 1] = {};
  std::set<std::uint32_t> kinds;
  Request request = nullptr;
  Return give_back = nullptr;
  std::list<Buffer> buffers;
  std::set<std::string> names;
  std::size_t dropped = 0;
  std::atomic<long> period_ms{0}, ticks_per_ns{0}, forced_flushes{0}, buffers_from_thread{0};
  std::atomic<Nanoseconds> origin_ns{0}, callback_ns{0};
  bool has_thread = false;

  long setting(std::string_view name) const {
    const auto found = settings.find(name);
    return found != settings.end() ? found->second : 0;
  }
  // For a setting that counts down the records that it applies to.
  bool take(std::string_view name) { return setting(name) > 0 && settings.find(name)->second-- > 0; }
};

Tracing& tracing() {
  static Tracing* const instance = [] {
    auto* made = new Tracing;
    const char* const on = std::getenv("OPPROF_SIMULATED_CUPTI");  // NOLINT(concurrency-mt-unsafe): read once
    if (on != nullptr) made->settings["is_free"] = std::strtol(on, nullptr, 10);
    return made;
  }();
  return *instance;
}

Nanoseconds virtual_ns() { return std::atomic_ref(state().now_ns).load(); }
Nanoseconds real_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

// A clock in ticks stands for the processor's counter, so it follows the real time too.
std::uint64_t timestamp_of(Nanoseconds time_ns, Nanoseconds real_now_ns) {
  const long rate = tracing().ticks_per_ns;
  return static_cast<std::uint64_t>(rate != 0 ? rate * (time_ns + real_now_ns)
                                              : tracing().origin_ns + time_ns);
}

struct OpenCall {
  Domain domain;
  Function function;
  std::uint32_t correlation;
};
thread_local std::vector<OpenCall> open_calls;

void call_back(const OpenCall& call, std::uint32_t site) {
  Callback callback;
  {
    const std::scoped_lock lock(tracing().mutex);
    callback = tracing().enabled_callbacks[call.domain][call.function] ? tracing().callback : nullptr;
  }
  if (callback == nullptr) return;
  int status = 0;
  const CallbackData data{
      .site = site, .result = site != 0 ? &status : nullptr, .correlation = call.correlation};
  const Nanoseconds began_ns = real_ns();
  callback(nullptr, call.domain, call.function, &data);
  tracing().callback_ns += real_ns() - began_ns - clock_reading_ns();
}

// The runtime calls the driver. Whether that inner call has a number of its own is up to the test.
std::uint32_t inner_correlation(const Call& call) {
  return (2 * call.correlation) + (tracing().setting("numbers_inner_calls") != 0 ? 1 : 0);
}

void on_submit(const Call& call) {
  const std::string_view kind = call.kind;
  const std::string_view api = call.api;
  const Function function = kind == "graph_launch"       ? kGraphLaunch
                            : kind.starts_with("memcpy") ? kMemcpy
                            : kind == "memset"           ? kFill
                            : kind == "capture_begin"    ? kBeginCapture
                            : kind == "capture_end"      ? kEndCapture
                                                         : kLaunch;
  std::unique_lock lock(tracing().mutex);
  if (tracing().callback == nullptr || tracing().take("hidden_launches")) return;
  const bool is_drivers = api.size() > 2 && api[2] >= 'A' && api[2] <= 'Z';
  const std::size_t first = open_calls.size();
  if (!is_drivers) open_calls.push_back({kRuntime, function, 2 * call.correlation});
  open_calls.push_back({kDriver, function, inner_correlation(call)});
  lock.unlock();
  for (std::size_t at = first; at < open_calls.size(); ++at) call_back(open_calls[at], 0);
}

void on_return() {
  for (; !open_calls.empty(); open_calls.pop_back()) call_back(open_calls.back(), 1);
}

std::size_t record_bytes(std::uint32_t kind) { return kind == kKernel ? 216 : 96; }

// Null if the profiler gives no buffer.
Buffer* buffer_with_room(Tracing& all, int thread, std::size_t bytes) {
  const auto last = std::ranges::find(all.buffers.rbegin(), all.buffers.rend(), thread, &Buffer::thread);
  if (last != all.buffers.rend()) {
    last->is_full |= last->used + bytes > last->bytes;
    if (!last->is_full) return &*last;
  }
  Buffer buffer{.thread = thread};
  std::size_t most_records = 0;
  all.request(&buffer.memory, &buffer.bytes, &most_records);
  if (buffer.memory == nullptr) return nullptr;
  if (const long most = all.setting("buffer_bytes")) buffer.bytes = std::min<std::size_t>(buffer.bytes, most);
  return &all.buffers.emplace_back(std::move(buffer));
}

// Null if there is no buffer for it.
std::uint8_t* new_record(Tracing& all, std::uint32_t kind, const Call& call) {
  const std::size_t bytes = record_bytes(kind);
  Buffer* const buffer = buffer_with_room(all, call.thread, bytes);
  if (buffer == nullptr) return nullptr;
  auto* const record = static_cast<std::uint8_t*>(std::memset(buffer->memory + buffer->used, 0, bytes));
  buffer->used += bytes;
  buffer->ends.emplace_back(record + 16, call.end_ns);
  buffer->last_end_ns = std::max(buffer->last_end_ns, call.end_ns);
  std::memcpy(record, &kind, sizeof kind);
  return record;
}

// The offsets are those of CUpti_ActivityKernel9, Memcpy6, MemcpyPtoP4 and Memset4.
void on_work(const Call& call) {
  Tracing& all = tracing();
  const std::scoped_lock lock(all.mutex);
  const std::string_view what = call.kind;
  const Kind kind = what == "memcpy_d2d" && all.take("peer_copies") ? kPeerCopy
                    : what.starts_with("memcpy")                    ? kCopy
                    : what == "memset"                              ? kMemset
                                                                    : kKernel;
  if (!all.kinds.contains(kind) || all.request == nullptr || what == "memcpy_h2h") return;
  if (all.take("unknown_records")) new_record(all, kMarker, call);
  std::uint8_t* const record = all.take("dropped_records") ? nullptr : new_record(all, kind, call);
  if (record == nullptr) {
    ++all.dropped;
    return;
  }
  const auto put = [&](std::size_t offset, auto value) {
    std::memcpy(record + offset, static_cast<const void*>(&value), sizeof value);
  };
  if (!all.take("untimed_records")) {
    const Nanoseconds real_now_ns = real_ns();
    put(16, timestamp_of(call.start_ns, real_now_ns));
    put(24, timestamp_of(call.end_ns, real_now_ns));
  }
  const std::size_t ids = kind == kKernel ? 40 : 32;
  put(ids, static_cast<std::uint32_t>(call.device));
  put(ids + 8, static_cast<std::uint32_t>(call.stream <= 0 ? 7 : call.stream));
  put(kind == kKernel ? 92 : kind == kPeerCopy ? 60 : 44, inner_correlation(call));
  if (kind == kKernel) {
    const std::string number = all.take("numbered_names") ? std::to_string(call.correlation) : "";
    put(104, all.names.insert(call.name + number).first->c_str());
    return;
  }
  put(8, std::uint64_t{call.bytes});
  // The direction, then the memory at each end: 1 is pageable and 3 the device's.
  using Bytes = std::array<std::uint8_t, 3>;
  if (kind == kPeerCopy) put(4, Bytes{10, 3, 3});
  if (kind == kCopy)
    put(4, what == "memcpy_h2d" ? Bytes{1, 1, 3} : what == "memcpy_d2h" ? Bytes{2, 3, 1} : Bytes{8, 3, 3});
}

enum class Flush { kFullOnes, kCompleteOnes, kForced };

// Gives how many buffers it handed over.
long flush(Flush how) {
  Tracing& all = tracing();
  const std::scoped_lock one_at_a_time(all.delivery);
  std::unique_lock lock(all.mutex);
  std::list<Buffer> ready;
  const Nanoseconds now_ns = virtual_ns();
  for (auto next = all.buffers.begin(); next != all.buffers.end();) {
    const auto buffer = next++;
    if (how != Flush::kForced &&
        (buffer->last_end_ns > now_ns || (how == Flush::kFullOnes && !buffer->is_full)))
      continue;
    for (const auto& [times, end_ns] : buffer->ends) {
      if (end_ns > now_ns) std::memset(times, 0, 16);
    }
    ready.splice(ready.begin(), all.buffers, buffer);
  }
  const Return give_back = all.give_back;
  lock.unlock();
  for (const Buffer& buffer : ready) give_back(nullptr, 0, buffer.memory, buffer.bytes, buffer.used);
  return static_cast<long>(ready.size());
}

void flush_from_time_to_time() {
  while (true) {
    std::this_thread::sleep_for(std::chrono::milliseconds(std::max(tracing().period_ms.load(), 20L)));
    if (tracing().period_ms > 0) tracing().buffers_from_thread += flush(Flush::kFullOnes);
  }
}

#define TRACING             \
  Tracing& all = tracing(); \
  const std::scoped_lock lock(all.mutex)

}  // namespace

EXPORT int cuptiGetResultString(int result, const char** text) {
  return *text = result == kHasSubscriber ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" : "CUPTI_ERROR",
         kOk;
}

// It takes no lock, because a callback calls it.
EXPORT int cuptiGetTimestamp(std::uint64_t* timestamp) {
  return *timestamp = timestamp_of(virtual_ns(), tracing().ticks_per_ns != 0 ? real_ns() : 0), kOk;
}

EXPORT int cuptiSubscribe(void** subscriber, Callback callback, void*) {
  {
    const std::scoped_lock lock(state().mutex);
    state().on_submit = on_submit;
    state().on_work = on_work;
    state().on_return = on_return;
  }
  TRACING;
  if (all.setting("is_free") == 0 || all.callback != nullptr) return kHasSubscriber;
  all.callback = callback;
  all.origin_ns = std::chrono::system_clock::now().time_since_epoch().count() - virtual_ns();
  *subscriber = &all;
  return kOk;
}

EXPORT int cuptiUnsubscribe(void* subscriber) {
  TRACING;
  if (subscriber != &all || all.callback == nullptr) return kInvalidParameter;
  all.callback = nullptr;
  std::memset(all.enabled_callbacks, 0, sizeof all.enabled_callbacks);
  return kOk;
}

EXPORT int cuptiGetCallbackName(std::uint32_t domain, std::uint32_t id, const char** name) {
  if (domain < kDriver || domain > kRuntime || id < kLaunch || id > kOther) return kInvalidParameter;
  return *name = kFunctionNames[domain - 1][id - 1], kOk;
}

EXPORT int cuptiEnableCallback(std::uint32_t on, void* subscriber, std::uint32_t domain, std::uint32_t id) {
  TRACING;
  if (subscriber != &all || domain > kRuntime || id > kOther) return kInvalidParameter;
  return all.enabled_callbacks[domain][id] = on != 0, kOk;
}

// As with the real one, anybody may call these without subscribing, and the last caller gets the buffers.
EXPORT int cuptiActivityRegisterCallbacks(Request request, Return give_back) {
  TRACING;
  all.request = request;
  all.give_back = give_back;
  return kOk;
}

EXPORT int cuptiActivityEnable(std::uint32_t kind) {
  TRACING;
  if (const long error = all.setting("enable_error"); error != 0 && kind == kMemset)
    return static_cast<int>(error);
  return all.kinds.insert(kind), kOk;
}

EXPORT int cuptiActivityDisable(std::uint32_t kind) {
  TRACING;
  return all.kinds.erase(kind), kOk;
}

EXPORT int cuptiActivityGetEnabledKinds(void*, std::uint32_t* kinds, std::uint32_t*, std::uint32_t* count) {
  TRACING;
  if (kinds != nullptr) std::ranges::copy(all.kinds, kinds);
  return *count = static_cast<std::uint32_t>(all.kinds.size()), kOk;
}

EXPORT int cuptiActivityFlushAll(std::uint32_t flag) {
  {
    TRACING;
    if (all.give_back == nullptr) return kInvalidOperation;
  }
  tracing().forced_flushes += flag & 1;
  flush((flag & 1) != 0 ? Flush::kForced : Flush::kCompleteOnes);
  return kOk;
}

EXPORT int cuptiActivityFlushPeriod(std::uint32_t period_ms) {
  TRACING;
  all.period_ms = all.setting("has_no_thread") != 0 ? 0 : period_ms;
  if (!std::exchange(all.has_thread, true)) std::thread(flush_from_time_to_time).detach();
  return kOk;
}

EXPORT int cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used, std::uint8_t** record) {
  std::uint32_t kind = 0;
  if (*record != nullptr) std::memcpy(&kind, *record, sizeof kind);
  std::uint8_t* const next = *record != nullptr ? *record + record_bytes(kind) : buffer;
  return next < buffer + used ? (*record = next, kOk) : kNoMoreRecords;
}

EXPORT int cuptiActivityGetNumDroppedRecords(void*, std::uint32_t, std::size_t* dropped) {
  TRACING;
  return *dropped = std::exchange(all.dropped, 0), kOk;
}

// What cupti.py calls. A null name restores the defaults.
EXPORT void simulator_set_cupti(const char* name, long value) {
  TRACING;
  name != nullptr ? void(all.settings[name] = value) : all.settings.clear();
  all.ticks_per_ns = all.setting("ticks_per_ns");
}

EXPORT void simulator_deliver_full_buffers() { flush(Flush::kFullOnes); }

EXPORT long simulator_get_cupti(const char* name) {
  TRACING;
  const std::map<std::string_view, long> figures{{"subscribers", all.callback != nullptr},
                                                 {"kinds", all.kinds.size()},
                                                 {"buffers", all.buffers.size()},
                                                 {"forced_flushes", all.forced_flushes},
                                                 {"buffers_from_thread", all.buffers_from_thread},
                                                 {"callback_ns", all.callback_ns}};
  return figures.at(name);
}

}  // namespace sim::cupti
