#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace opprof {

// A device's queue of work, such as a CUDA stream. The host has only the null one.
using Stream = void*;

// A point in a stream: a clock reading on the host, an event on a GPU.
using Stamp = int64_t;

// Where ops run. The core times, allocates and copies through this alone.
class Device {
 public:
  explicit Device(std::string name) : name_(std::move(name)) {}
  virtual ~Device() = default;

  const std::string& name() const { return name_; }

  virtual Stamp stamp(Stream stream) = 0;

  // Waits until `end` is reached. Both stamps are spent afterwards.
  virtual int64_t elapsed_ns(Stamp start, Stamp end) = 0;

  // Also called while an exception unwinds.
  virtual void synchronize(Stream stream) noexcept = 0;

  // Null if the memory cannot be had without putting the program at risk.
  virtual void* allocate(size_t bytes) noexcept = 0;
  virtual void release(void* memory) noexcept = 0;

  virtual void fill(void* memory, size_t bytes, Stream stream) = 0;
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;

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
