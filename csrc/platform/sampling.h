// What a sampling thread asks the system about the other threads of its process.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

namespace opprof::system {

struct MemoryCopy {
  const void* from;
  void* to;
  size_t bytes;
};

// Copies memory that another thread may free at any moment: at most four pieces, in order, in one system
// call. False, and no crash, if any of it is not mapped.
bool read_memory(std::initializer_list<MemoryCopy> copies) noexcept;

template <class Value>
bool read_memory(const Value* from, Value& to) noexcept {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may be a pointer
  return read_memory({{static_cast<const void*>(from), static_cast<void*>(&to), sizeof(Value)}});
}

// The cause, if the system forbids read_memory.
std::optional<std::string> why_memory_is_unreadable();

// The system's id of a thread that may have ended, or 0.
int64_t os_id_of(pthread_t thread) noexcept;

// How long a thread has run on a CPU. Nothing if it has ended.
std::optional<int64_t> cpu_ns_of(int64_t os_id) noexcept;
// How long it has been ready to run with no CPU, or 0 if the system does not tell.
int64_t queued_ns_of(int64_t os_id) noexcept;
// Whether it is asleep or blocked, as opposed to running or ready to. Nothing if the system does not tell.
std::optional<bool> is_waiting(int64_t os_id) noexcept;

// Names the calling thread, makes its short sleeps short, and gives it a table of file descriptors of its
// own, so that the files it opens never take a number that the program expects to get.
void become_sampling_thread() noexcept;

// A joined thread is still counted among the process's threads for a moment. This waits until it is not.
void wait_until_gone(int64_t os_id) noexcept;

}  // namespace opprof::system
