// The vendor-neutral GPU: devices, streams, events and memory on a virtual clock. Kernels compute nothing.
// Every function here expects `state().mutex` to be held; the front ends take it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace sim {

using Handle = std::uintptr_t;
using Address = std::uintptr_t;
using Nanoseconds = std::int64_t;

// CUDA's driver, CUDA's runtime and HIP agree on these numbers.
using Status = int;
enum : Status {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchFailure = 719,
  kNotSupported = 801,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kCaptureUnmatched = 903,
  kCaptureImplicit = 906,
  kCapturedEvent = 907,
  kCaptureWrongThread = 908,
};

constexpr int kDeviceCount = 2;
constexpr int kNoContext = -1;
constexpr int kL2Bytes = 4 << 20;
constexpr int kMemoryClockKhz = 1'000'000;
constexpr int kBusWidthBits = 4096;
constexpr int kMultiprocessors = 16;
constexpr Handle kLegacyStream = 1;
constexpr Handle kPerThreadStream = 2;
enum CaptureMode : int { kGlobal, kThreadLocal, kRelaxed };

struct Pointer {
  Address address;
  Address allocation;
};

// One entry of the log.
struct Call {
  const char* kind;
  const char* api = "";
  Status status = kSuccess;
  int thread = 0;
  int device = kNoContext;
  std::intptr_t stream = -1;
  Handle event = 0;
  std::string name;
  std::size_t bytes = 0;
  Nanoseconds called_ns = 0, returned_ns = 0, start_ns = -1, end_ns = -1;
  bool captured = false;
  std::vector<Pointer> pointers;
  std::uint32_t correlation = 0;  // of the call that queued the work; a graph's nodes share one
  Handle graph = 0;               // that the work is a node of
  std::uint64_t serial = 0;       // finds the log's entry for work that was held
  Nanoseconds queued_ns = 0;
};

struct Work {
  Call call;
  Nanoseconds duration_ns;
  std::function<void()> effect;
};
using Graph = std::vector<Work>;

struct Capture {
  Handle origin;
  int thread;
  int mode;
  bool invalidated = false;
  Graph graph;
};

struct Stream {
  int device = 0;
  bool blocking = true;
  Nanoseconds idle_at_ns = 0;
  std::shared_ptr<Capture> capture;
  std::future<void> host_function;  // it runs on a real thread
  std::vector<Work> held;           // behind it, with no times yet
};

struct Event {
  int device;
  bool timed;
  Nanoseconds reached_at_ns = -1;
  bool captured = false;
  std::weak_ptr<Capture> capture;
  Handle stream = 0;
  std::uint64_t waits_before = 0;  // State::waits when it was recorded
};

enum class Space { kDevice, kManaged, kPinned };
struct Allocation {
  Address base;
  std::size_t bytes;
  int device;
  Space space;
};

struct Kernel {
  std::string name;
  std::vector<bool> may_be_pointer;  // one for each parameter
};

struct Fault {
  std::string kind;
  Status status;
  long calls_to_go;
  bool sticky, fatal;
};

struct Settings {
  Nanoseconds kernel_ns = 100'000;
  std::vector<std::pair<std::string, Nanoseconds>> kernel_ns_by_name;
  Nanoseconds launch_ns = 0;
  Nanoseconds start_delay_ns = 0;
  double bytes_per_second = 1e11;
  std::size_t memory_bytes = std::size_t{16} << 30;
  bool logging = true;
  std::vector<Fault> faults;
  Status fatal_status = kSuccess;
};

// Of the two readings around an interval, one reading's time lies inside it and the other's outside.
Nanoseconds clock_reading_ns();

// Every entry point holds it, so the real time for which it is held is the driver's share of a benchmark.
class TimedMutex {
 public:
  void lock() {
    const auto asked_at = std::chrono::steady_clock::now();
    mutex_.lock();
    asked_at_ = asked_at;
  }
  void unlock();
  Nanoseconds held_ns() const { return held_.count(); }

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point asked_at_;
  std::chrono::nanoseconds held_{};
};

struct State {
  TimedMutex mutex;
  Settings settings;
  bool initialized = false;
  Nanoseconds now_ns = 0;
  Handle next_handle = 0x1000;  // never reused, so that a stale handle is always caught
  int thread_count = 0;
  Stream legacy_streams[kDeviceCount];
  std::map<Handle, Stream> streams;
  Nanoseconds destroyed_streams_idle_at_ns[kDeviceCount] = {};
  std::map<Handle, Event> events;
  std::map<Handle, Graph> graphs;
  std::map<Address, Allocation> allocations;
  std::size_t used_bytes[kDeviceCount] = {};
  std::vector<Call> log;
  bool has_context[kDeviceCount] = {};
  std::uint64_t waits = 0;
  std::uint64_t last_serial = 0;
  std::uint32_t last_correlation = 0;

  // For a tracing library: a call queues work; that work's times are fixed; an entry point returns.
  void (*on_submit)(const Call&) = nullptr;
  void (*on_work)(const Call&) = nullptr;
  void (*on_return)() = nullptr;
};

struct Thread {
  int number = 0;
  int device = kNoContext;  // whose primary context is current
  const char* api = "";
  Status last_error = kSuccess;
  int capture_mode = kGlobal;
  Handle default_streams[kDeviceCount] = {};
};

// calls.cpp
State& state();
Thread& this_thread();
Handle new_handle();
Status injected_fault(const char* kind);
Call begin_call(const char* kind);
Status end_call(Call& call, Status status);
Status unsupported(const char* api);

// Runs `body` unless a fault is due, and logs the call either way.
template <typename Body>
Status logged(const char* kind, Body body) {
  Call call = begin_call(kind);
  const Status fault = injected_fault(kind);
  return end_call(call, fault ? fault : body(call));
}

#define TRY(expression) \
  if (const sim::Status failure = (expression)) return failure

// streams.cpp
Status find_stream(Handle handle, Stream*& stream);
Status use_stream(Handle handle, Call& call, Stream*& stream);
Nanoseconds next_start_ns(const Stream& stream);
void wait_until(Nanoseconds time_ns);
void wait_for_device(int device);
Status create_stream(Handle* handle, unsigned flags);
Status destroy_stream(Handle handle);
Status synchronize_stream(Handle handle);
Status query_stream(Handle handle);
Status synchronize_device();

// queue.cpp
void begin_submission(Call& call);
Status enqueue(Stream& stream, Call& call, Nanoseconds duration_ns, std::function<void()> effect = {});
bool is_held(Stream& stream);
void await_host_function(Stream& stream);
void await_host_functions(int device);
Status launch_host_function(Handle handle, std::function<void()> function);

// events.cpp
Status create_event(Handle* handle, unsigned flags);
Status destroy_event(Handle handle);
Status record_event(Handle handle, Handle stream);
Status query_event(Handle handle);
Status synchronize_event(Handle handle);
Status elapsed_time(float* milliseconds, Handle start, Handle end);
Status wait_for_event(Handle stream, Handle event);

// capture.cpp
Status refuse(Capture& capture, Status status);
Status check_legacy_use(int device);
Status check_unsafe_call();
Status begin_capture(Handle handle, int mode);
Status end_capture(Handle handle, Handle* graph);
Status capture_status(Handle handle, int* status);
Status exchange_capture_mode(int* mode);
Status instantiate_graph(Handle* executable, Handle graph);
Status destroy_graph(Handle graph);
Status launch_graph(Handle graph, Handle handle);

// memory.cpp
const Allocation* find_allocation(Address address);
void note_pointer(Call& call, Address address);
Status allocate(Address* address, std::size_t bytes, Space space);
Status release(Address address);
Nanoseconds transfer_ns(std::size_t bytes);
Status memory_info(std::size_t* free_bytes, std::size_t* total_bytes);
Status copy(Address to, Address from, std::size_t bytes, Handle handle, bool blocks);
Status copy_on_device(Address to, Address from, std::size_t bytes, Handle stream);
Status fill(Address to, int value, std::size_t bytes, Handle handle);

// kernels.cpp
Kernel kernel_from_signature(std::string name, const std::string& parameters);
Kernel kernel_from_symbol(const char* mangled);
Status launch(const Kernel* kernel, void** arguments, Handle stream);
Status launch_library(const char* kind, Handle stream, std::initializer_list<Address> pointers);

// errors.cpp
struct ErrorText {
  Status status;
  const char *driver_name, *runtime_name, *message;
};
const ErrorText* find_error(Status status);

}  // namespace sim

// control.cpp
EXPORT sim::Status simulator_unsupported(const char* api);
