#include "device/gpu_device.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <map>

#include "device/gpu_hold.h"

namespace opprof::gpu {
namespace {

using Lock = std::scoped_lock<std::mutex>;

std::atomic<Waiter> process_waiter{[](const std::function<void()>& wait) { wait(); }};

// HIP reports only the L2, which on an MI300X is 4 MB in front of an L3 of this size.
constexpr int64_t kLargestAmdCacheBytes = int64_t{256} << 20U;

// By default, a query or an allocation would ruin a graph that any thread is capturing, on any stream.
class BesideCaptures {
 public:
  explicit BesideCaptures(const Driver& driver)
      : driver_(driver), is_set_(driver.attempt(driver.exchange_capture_mode, &mode_) == kSuccess) {}
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;
  ~BesideCaptures() {
    if (is_set_) driver_.attempt(driver_.exchange_capture_mode, &mode_);
  }

 private:
  const Driver& driver_;
  int mode_ = kRelaxedCapture;
  bool is_set_;
};

}  // namespace

void set_waiter(Waiter waiter) { process_waiter = waiter; }

void run_wait(const std::function<void()>& wait) { process_waiter.load()(wait); }

// Makes the device the thread's current one while it lives.
class GpuDevice::Current {
 public:
  explicit Current(const GpuDevice& device) : driver_(device.driver_) {
    if (driver_.vendor == Vendor::kCuda) {
      driver_.require(driver_.current_context, &outer_context_);
      Context ours = device.context();
      has_switched_ = outer_context_ != ours;
      if (has_switched_) driver_.require(driver_.push_context, ours);
    } else {
      driver_.require(driver_.current_device, &outer_ordinal_);
      has_switched_ = outer_ordinal_ != device.ordinal_;
      if (has_switched_) driver_.require(driver_.select_device, device.ordinal_);
    }
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() { leave(); }

  // Whether the program works on this device in a context of its own, whose streams ours cannot see.
  bool displaces_context_on(int ordinal) {
    if (!has_switched_ || outer_context_ == nullptr) return false;
    Context ours = leave();
    driver_.require(driver_.current_device, &outer_ordinal_);
    driver_.require(driver_.push_context, ours);
    has_switched_ = true;
    return outer_ordinal_ == ordinal;
  }

 private:
  Context leave() noexcept {
    Context left = nullptr;
    if (!std::exchange(has_switched_, false)) return left;
    if (driver_.vendor == Vendor::kCuda) {
      driver_.attempt(driver_.pop_context, &left);
    } else {
      driver_.attempt(driver_.select_device, outer_ordinal_);
    }
    return left;
  }

  const Driver& driver_;
  Context outer_context_ = nullptr;
  int outer_ordinal_ = -1;
  bool has_switched_ = false;
};

GpuDevice& GpuDevice::of(Vendor vendor, int ordinal) {
  static std::mutex mutex;
  static auto& devices = *new std::map<std::pair<Vendor, int>, GpuDevice*>;
  const Driver& driver = Driver::of(vendor);
  if (ordinal < 0 || ordinal >= driver.devices) {
    throw DeviceError(driver.library + " has no device " + std::to_string(ordinal));
  }
  const Lock lock(mutex);
  GpuDevice*& device = devices[{vendor, ordinal}];
  if (device == nullptr) device = new GpuDevice(driver, ordinal);
  return *device;
}

GpuDevice::GpuDevice(const Driver& driver, int ordinal)
    : Device(std::string(Driver::name_of(driver.vendor)) + ":" + std::to_string(ordinal)),
      driver_(driver),
      ordinal_(ordinal) {}

// Late, because retaining the context makes one if there is none. Retaining it twice does no harm.
Context GpuDevice::context() const {
  Context context = context_;
  if (context != nullptr) return context;
  driver_.require(driver_.retain_context, &context, ordinal_);
  return context_ = context;
}

bool GpuDevice::is_in_use() const {
  if (driver_.vendor != Vendor::kCuda) return true;
  unsigned flags = 0;
  int is_active = 0;
  driver_.require(driver_.context_state, ordinal_, &flags, &is_active);
  return is_active != 0;
}

int64_t GpuDevice::last_cache_bytes() const {
  const int64_t l2_bytes = attribute(driver_.attributes.l2_bytes);
  return driver_.vendor == Vendor::kHip ? std::max(l2_bytes, kLargestAmdCacheBytes) : l2_bytes;
}

int GpuDevice::attribute(int number) const {
  int value = 0;
  return driver_.attempt(driver_.device_attribute, &value, number, ordinal_) == kSuccess ? value : 0;
}

Facts GpuDevice::facts() const {
  std::array<char, 256> model{};
  size_t memory_bytes = 0;
  driver_.require(driver_.device_name, model.data(), static_cast<int>(model.size() - 1), ordinal_);
  driver_.require(driver_.device_memory, &memory_bytes, ordinal_);
  const Attributes& numbers = driver_.attributes;
  // The memory moves data on both edges of its clock. AMD's reported clock does not give its rate that way.
  const double peak = driver_.vendor == Vendor::kCuda
                          ? 2e3 * attribute(numbers.memory_kilohertz) * attribute(numbers.bus_bits) / 8
                          : 0;
  return {model.data(), static_cast<int64_t>(memory_bytes), attribute(numbers.l2_bytes), last_cache_bytes(),
          peak};
}

GpuDevice::PooledEvent& GpuDevice::event_of(Stamp stamp) {
  return *reinterpret_cast<PooledEvent*>(stamp);  // NOLINT(performance-no-int-to-ptr)
}

GpuDevice::PooledEvent& GpuDevice::take_event() {
  const Lock lock(mutex_);
  if (!spare_events_.empty()) {
    PooledEvent* const spare = spare_events_.back();
    spare_events_.pop_back();
    return *spare;
  }
  // The pool has capacity for every event, so returning one cannot fail.
  if (spare_events_.capacity() == events_.size()) spare_events_.reserve((2 * events_.size()) + 16);
  Event event = nullptr;
  // An old HIP does not know the flag.
  if (driver_.vendor != Vendor::kHip ||
      driver_.attempt(driver_.create_event, &event, kHipEventWithoutFence) != kSuccess) {
    driver_.require(driver_.create_event, &event, kTimingEvent);
  }
  PooledEvent& made = events_.emplace_back();
  made.event = event;
  return made;
}

Stamp GpuDevice::stamp(Stream stream) {
  Current current(*this);
  if (current.displaces_context_on(ordinal_)) throw DeviceError("the program uses a CUDA context of its own");
  PooledEvent& taken = take_event();
  taken.stream.store(stream, std::memory_order_relaxed);
  taken.is_forgotten.store(false, std::memory_order_relaxed);
  const auto stamp = reinterpret_cast<Stamp>(&taken);
  const Status status = driver_.attempt(driver_.record_event, taken.event, stream);
  if (status != kSuccess) discard(stamp);
  driver_.check(status, driver_.record_event.name);
  return stamp;
}

void GpuDevice::discard(Stamp stamp) noexcept {
  const Lock lock(mutex_);
  spare_events_.push_back(&event_of(stamp));
}

bool GpuDevice::has_reached(Stamp stamp) {
  if (event_of(stamp).is_forgotten) return true;
  const Current current(*this);
  const BesideCaptures beside(driver_);
  const Status status = driver_.attempt(driver_.query_event, event_of(stamp).event);
  if (status != kNotReady) driver_.check(status, driver_.query_event.name);
  return status == kSuccess;
}

std::unique_ptr<Hold> GpuDevice::hold(Stream stream) {
  const Current current(*this);
  return hold_stream(driver_, stream);
}

bool GpuDevice::is_busy(Stream stream) {
  const Current current(*this);
  const BesideCaptures beside(driver_);
  const Status status = driver_.attempt(driver_.query_stream, stream);
  if (status != kNotReady) driver_.check(status, driver_.query_stream.name);
  return status == kNotReady;
}

bool GpuDevice::is_per_thread(Stream stream) const {
  return reinterpret_cast<uintptr_t>(stream) == kPerThreadStream;
}

bool GpuDevice::forget_if_idle(Stream stream) noexcept {
  try {
    if (is_per_thread(stream) || is_capturing(stream) || is_busy(stream)) return false;
  } catch (const std::exception&) {
    return false;
  }
  const Lock lock(mutex_);
  for (PooledEvent& event : events_) {
    if (event.stream == stream) event.is_forgotten = true;
  }
  return true;
}

int64_t GpuDevice::elapsed_ns(Stamp start, Stamp end) {
  const Current current(*this);
  const BesideCaptures beside(driver_);
  float ms = 0;
  driver_.require(driver_.elapsed_ms, &ms, event_of(start).event, event_of(end).event);
  return std::max<int64_t>(0, std::llround(static_cast<double>(ms) * 1e6));
}

template <class Signature, class... Arguments>
void GpuDevice::wait_in(const Entry<Signature>& entry, Arguments... arguments) {
  const Current current(*this);
  const BesideCaptures beside(driver_);
  Status status = kSuccess;
  run_wait([&] { status = driver_.attempt(entry, arguments...); });
  driver_.check(status, entry.name);
}

void GpuDevice::wait_for(Stamp stamp) {
  if (!event_of(stamp).is_forgotten) wait_in(driver_.synchronize_event, event_of(stamp).event);
}

void GpuDevice::synchronize(Stream stream) { wait_in(driver_.synchronize_stream, stream); }
void GpuDevice::synchronize_all() { wait_in(driver_.synchronize_device); }

bool GpuDevice::is_capturing(Stream stream) {
  const Current current(*this);
  int capture = kNotCapturing;
  const Status status = driver_.attempt(driver_.capture_status, stream, &capture);
  if (status != kWouldJoinCapture) driver_.check(status, driver_.capture_status.name);
  return status == kWouldJoinCapture || capture != kNotCapturing;
}

Stream GpuDevice::private_stream() {
  const Current current(*this);
  const Lock lock(mutex_);
  if (private_stream_ == nullptr)
    driver_.require(driver_.create_stream, &private_stream_, kNonBlockingStream);
  return private_stream_;
}

std::optional<size_t> GpuDevice::spare_bytes() noexcept {
  try {
    const Current current(*this);
    const BesideCaptures beside(driver_);
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    driver_.require(driver_.memory_room, &free_bytes, &total_bytes);
    return free_bytes / 2;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void* GpuDevice::allocate(size_t bytes) noexcept {
  const std::optional<size_t> spare = spare_bytes();
  if (!spare || bytes > *spare) return nullptr;
  try {
    const Current current(*this);
    const BesideCaptures beside(driver_);
    void* memory = nullptr;
    driver_.require(driver_.allocate, &memory, std::max<size_t>(bytes, 1));
    return memory;
  } catch (const std::exception&) {
    return nullptr;
  }
}

void GpuDevice::release(void* memory) noexcept {
  try {
    const Current current(*this);
    const BesideCaptures beside(driver_);
    driver_.attempt(driver_.release, memory);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost device took the memory with it
  }
}

void GpuDevice::fill(void* memory, size_t bytes, Stream stream) {
  const Current current(*this);
  driver_.require(driver_.fill, memory, static_cast<unsigned char>(1), bytes, stream);
}

void GpuDevice::copy(void* to, const void* from, size_t bytes, Stream stream) {
  const Current current(*this);
  driver_.require(driver_.copy, to, from, bytes, stream);
}

bool GpuDevice::flush_caches(Stream stream) {
  {
    const Lock lock(mutex_);
    if (flush_buffer_ == nullptr) {
      // Twice the size, since a cache does not always evict its oldest line.
      flush_bytes_ = 2 * static_cast<size_t>(last_cache_bytes());
      if (flush_bytes_ > 0) flush_buffer_ = allocate(flush_bytes_);
    }
    if (flush_buffer_ == nullptr) return false;
  }
  fill(flush_buffer_, flush_bytes_, stream);
  return true;
}

}  // namespace opprof::gpu
