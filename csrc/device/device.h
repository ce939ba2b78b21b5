#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace opprof {

// A device's queue of work, such as a CUDA stream. The host has only the null one.
using Stream = void*;

// A point in a stream: a clock reading on the host, an event on a GPU.
using Stamp = int64_t;

// A call to a driver failed. The text names the call and the cause.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// While it lives, a stream starts none of the work that was queued after it was made.
class Hold {
 public:
  virtual ~Hold() = default;
};

// Where ops run. The core times, allocates and copies only through this interface, from any thread.
// What is not noexcept may throw DeviceError.
class Device {
 public:
  explicit Device(std::string name) : name_(std::move(name)) {}
  virtual ~Device() = default;

  const std::string& name() const { return name_; }

  // Each stamp must be discarded once.
  virtual Stamp stamp(Stream stream) = 0;
  virtual void discard(Stamp /*stamp*/) noexcept {}
  virtual bool has_reached(Stamp /*stamp*/) { return true; }

  // The stamps around a run's work.
  virtual Stamp begin_span(Stream stream) { return stamp(stream); }
  virtual Stamp end_span(Stream stream, Stamp /*begun*/) { return stamp(stream); }

  // Whether a span goes on while its stream waits for the host, as one between two events does.
  virtual bool spans_include_idle() const { return false; }

  // It ends by itself after a short time, so a wait for the stream cannot deadlock. Null if it cannot be had.
  virtual std::unique_ptr<Hold> hold(Stream /*stream*/) { return nullptr; }

  // Whether the stream has work that has not ended.
  virtual bool is_busy(Stream /*stream*/) { return false; }

  // Whether each thread means a stream of its own by this handle.
  virtual bool is_per_thread(Stream /*stream*/) const { return false; }

  // Both must have been reached.
  virtual int64_t elapsed_ns(Stamp start, Stamp end) = 0;

  // Only these three wait. It does no harm if another thread discards the stamp meanwhile.
  virtual void wait_for(Stamp /*stamp*/) {}
  virtual void synchronize(Stream /*stream*/) {}
  virtual void synchronize_all() {}

  // Whether work on the stream goes into a graph instead of running.
  virtual bool is_capturing(Stream /*stream*/) { return false; }

  // A stream that neither waits for the program's nor holds them up.
  virtual Stream private_stream() { return nullptr; }

  // How much can be taken without putting the program at risk, if that is known.
  virtual std::optional<size_t> spare_bytes() noexcept { return std::nullopt; }

  // Null if the memory cannot be had without putting the program at risk.
  virtual void* allocate(size_t bytes) noexcept = 0;
  virtual void release(void* memory) noexcept = 0;

  virtual void fill(void* memory, size_t bytes, Stream stream) = 0;
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;

  // Pushes the program's data out of the caches. False if the memory for that cannot be had.
  virtual bool flush_caches(Stream stream) = 0;

 private:
  std::string name_;
};

// Private memory on a device, for extra runs and probes.
class Scratch {
 public:
  Scratch(Device& device, size_t bytes) : device_(device), memory_(device.allocate(bytes)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (memory_ != nullptr) device_.release(memory_);
  }

  explicit operator bool() const { return memory_ != nullptr; }
  char* data() const { return static_cast<char*>(memory_); }

 private:
  Device& device_;
  void* memory_;
};

}  // namespace opprof
