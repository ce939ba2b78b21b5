// What opprof asks of the operating system. The other headers of this folder each serve one feature.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "platform/clock.h"
#include "platform/libraries.h"

namespace opprof::system {

// The cheapest clock that is right on this machine. Calibration takes about a millisecond.
std::unique_ptr<Clock> make_clock();
int64_t steady_ns();

int64_t process_id();
int64_t thread_id();
std::string host_name();

// A user's home folder, or this user's for an empty name. Empty if it is not known.
std::string home_folder(const std::string& user);

// What can be taken without swapping or meeting a container's limit. `root` is for tests.
std::optional<uint64_t> available_memory_bytes(const std::string& root = "");

// A cache that holds data. A figure that the system does not give is 0.
struct Cache {
  int level = 0;
  uint64_t size_bytes = 0;
  uint64_t ways = 0;
  uint64_t line_bytes = 0;
  std::vector<int> cpus;  // those that share it
};

// One CPU's caches, nearest first; none if the system does not tell. `root` is for tests.
std::vector<Cache> data_caches(int cpu = 0, const std::string& root = "");

// The CPUs that this process may run on: first one of each core, then their other hardware threads.
std::vector<int> allowed_cpus();

// How many CPUs' worth of time a container allows, if it sets a limit. `root` is for tests.
std::optional<double> cpu_quota(const std::string& root = "");

// The size of the processor's largest cache. `root` is for tests.
std::optional<uint64_t> largest_cache_bytes(const std::string& root = "");

// A thread that takes none of the program's signals. Throws std::system_error.
std::thread start_thread(std::function<void()> run);

// Keeps the calling thread on one CPU, if the system allows it.
void pin_thread(int cpu) noexcept;
void block_signals() noexcept;

// How long the calling thread has run on a CPU.
int64_t thread_cpu_ns() noexcept;

// Untouched pages that a fork does not copy, or null. Unlike malloc's, they leave the program's heap as it
// is.
void* map_pages(size_t bytes) noexcept;
void unmap_pages(void* memory, size_t bytes) noexcept;
size_t page_bytes() noexcept;

void prefer_huge_pages(void* memory, size_t bytes) noexcept;

// Whether the pointer at `address` can be stored to without a fault.
bool is_writable(void* address);

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Keeps a forked child from finding `mutex` locked by a thread that it lacks. The mutex must live for good.
// Call it once for each `Owner`, which only gives the handlers their own variable.
template <class Owner>
void lock_during_forks(std::mutex& mutex) {
  static std::mutex& held = mutex;
  on_fork([] { held.lock(); }, [] { held.unlock(); }, [] { held.unlock(); });
}

// The calling thread's storage for the C++ ABI's __cxa_eh_globals. See private_new.cpp.
void* exception_state() noexcept;

// Calls `cleanup(value)` when the calling thread ends. Every call must pass the same `cleanup`.
void at_thread_exit(void (*cleanup)(void*), void* value);

// Unlike realpath, this also follows a link to a file that does not exist yet.
std::string follow_links(std::string path);

// The file holds all of `text` or what it held before. Throws std::system_error.
// A link is followed, and a pipe or a device is written to, not replaced.
void write_atomically(const std::string& path, std::string_view text);

}  // namespace opprof::system
