// Everything that is particular to an operating system or a processor.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "device/clock.h"

namespace opprof::system {

// The cheapest clock that is right on this machine. Calibration takes about a millisecond.
std::unique_ptr<Clock> make_clock();

int64_t process_id();
int64_t thread_id();
std::string host_name();

// What can be taken without swapping or meeting a container's limit. `root` is for tests.
std::optional<uint64_t> available_memory_bytes(const std::string& root = "");

// The size of the processor's largest cache. `root` is for tests.
std::optional<uint64_t> largest_cache_bytes(const std::string& root = "");

struct Library {
  void* handle;  // null if it could not be loaded
  std::string name;
  std::string failure;
};

// One that the program has loaded already, or else the first that loads. It is never unloaded.
Library load_library(std::initializer_list<const char*> names);
void* find_symbol(void* handle, const char* name);

void prefer_huge_pages(void* memory, size_t bytes) noexcept;

// Whether the pointer at `address` can be stored to without a fault.
bool is_writable(void* address);

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Calls `cleanup(value)` when the calling thread ends. Every call must pass the same `cleanup`.
void at_thread_exit(void (*cleanup)(void*), void* value);

// The file holds all of `text` or what it held before. Throws std::system_error.
// A link is followed, and a pipe or a device is written to, not replaced.
void write_atomically(const std::string& path, std::string_view text);

}  // namespace opprof::system
