#include "platform/sampling.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <system_error>

namespace opprof::system {
namespace {

// Linux numbers a thread's CPU clock by the thread's id.
constexpr unsigned kClockIdShift = 3;
constexpr unsigned kThreadCpuClock = 6;

using ThreadFile = std::array<char, 128>;

// The start of one of a thread's files in /proc. Empty if it cannot be read.
ThreadFile read_thread_file(int64_t os_id, const char* name) {
  ThreadFile text{};
  std::snprintf(text.data(), text.size(), "/proc/self/task/%d/%s", static_cast<int>(os_id), name);
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  text = {};
  if (file < 0) return text;
  if (read(file, text.data(), text.size() - 1) < 0) text = {};
  close(file);
  return text;
}

}  // namespace

bool read_memory(std::initializer_list<MemoryCopy> copies) noexcept {
  std::array<iovec, 4> local{};
  std::array<iovec, 4> remote{};
  if (copies.size() > local.size()) return false;
  size_t count = 0;
  size_t bytes = 0;
  for (const MemoryCopy& copy : copies) {
    local[count] = {copy.to, copy.bytes};
    remote[count++] = {const_cast<void*>(copy.from), copy.bytes};
    bytes += copy.bytes;
  }
  return process_vm_readv(getpid(), local.data(), count, remote.data(), count, 0) ==
         static_cast<ssize_t>(bytes);
}

std::optional<std::string> why_memory_is_unreadable() {
  const int original = 1;
  int copy = 0;
  if (read_memory(&original, copy)) return std::nullopt;
  return "process_vm_readv: " + std::generic_category().message(errno);
}

int64_t os_id_of(pthread_t thread) noexcept {
  // A pthread_t is the address of the C library's record of the thread, which is unmapped after it ends.
  // So the library is asked about a copy.
  alignas(64) std::array<char, 1024> record{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (!read_memory({{reinterpret_cast<const void*>(thread), record.data(), record.size()}})) return 0;
  clockid_t clock = 0;
  if (pthread_getcpuclockid(reinterpret_cast<pthread_t>(record.data()), &clock) != 0) return 0;
  return ~static_cast<unsigned>(clock) >> kClockIdShift;
}

std::optional<int64_t> cpu_ns_of(int64_t os_id) noexcept {
  const auto clock =
      static_cast<clockid_t>((~static_cast<unsigned>(os_id) << kClockIdShift) | kThreadCpuClock);
  timespec used{};
  if (clock_gettime(clock, &used) != 0) return std::nullopt;
  return (int64_t{used.tv_sec} * 1'000'000'000) + used.tv_nsec;
}

int64_t queued_ns_of(int64_t os_id) noexcept {
  const ThreadFile text = read_thread_file(os_id, "schedstat");
  const char* const second_field = std::strchr(text.data(), ' ');
  return second_field != nullptr ? std::strtoll(second_field, nullptr, 10) : 0;
}

std::optional<bool> is_waiting(int64_t os_id) noexcept {
  // The state follows the thread's name, which is in brackets and may hold brackets itself.
  const ThreadFile text = read_thread_file(os_id, "stat");
  const char* const name_end = std::strrchr(text.data(), ')');
  if (name_end == nullptr || name_end[1] == '\0') return std::nullopt;
  return name_end[2] != 'R';
}

void become_sampling_thread() noexcept {
  prctl(PR_SET_NAME, "opprof-sampler");
  prctl(PR_SET_TIMERSLACK, 1000UL);
  // close_range(CLOSE_RANGE_UNSHARE), from Linux 5.9. Older C libraries have no name for it.
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  syscall(kCloseRange, 0U, ~0U, kUnshare);
}

void wait_until_gone(int64_t os_id) noexcept {
  // Signal 0 is never sent: it only asks whether the thread exists. A debugger may keep it for good.
  for (int tries = 0; tries < 2000 && syscall(SYS_tgkill, getpid(), os_id, 0) == 0; ++tries) usleep(50);
}

}  // namespace opprof::system
