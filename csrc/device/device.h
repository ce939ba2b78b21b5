#pragma once

#include <cstddef>
#include <cstdint>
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
