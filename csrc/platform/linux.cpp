// Processes, threads and pages of memory.
#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "base/finally.h"
#include "platform/system.h"

namespace opprof::system {

int64_t process_id() { return getpid(); }

int64_t thread_id() { return syscall(SYS_gettid); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string home_folder(const std::string& user) {
  // NOLINTBEGIN(concurrency-mt-unsafe): only an output's name that starts with ~ comes here
  if (const char* home = std::getenv("HOME"); home != nullptr && user.empty()) return home;
  const passwd* entry = user.empty() ? getpwuid(getuid()) : getpwnam(user.c_str());
  // NOLINTEND(concurrency-mt-unsafe)
  return entry != nullptr ? entry->pw_dir : "";
}

std::thread start_thread(std::function<void()> run) {
  // A new thread inherits its creator's mask.
  sigset_t before;
  pthread_sigmask(SIG_SETMASK, nullptr, &before);
  const Finally restores([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  block_signals();
  return std::thread(std::move(run));
}

void pin_thread(int cpu) noexcept {
  cpu_set_t* const only = CPU_ALLOC(cpu + 1);
  if (only == nullptr) return;
  const size_t size = CPU_ALLOC_SIZE(cpu + 1);
  CPU_ZERO_S(size, only);
  CPU_SET_S(cpu, size, only);
  sched_setaffinity(0, size, only);
  CPU_FREE(only);
}

void block_signals() noexcept {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

int64_t thread_cpu_ns() noexcept {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (int64_t{used.tv_sec} * 1'000'000'000) + used.tv_nsec;
}

void* map_pages(size_t bytes) noexcept {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_DONTFORK);
  return memory;
}

void unmap_pages(void* memory, size_t bytes) noexcept { munmap(memory, bytes); }

size_t page_bytes() noexcept { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

void prefer_huge_pages(void* memory, size_t bytes) noexcept {
  if (std::align(page_bytes(), page_bytes(), memory, bytes) != nullptr) madvise(memory, bytes, MADV_HUGEPAGE);
}

bool is_writable(void* address) {
  // The kernel answers EFAULT where a store would crash us. It writes back the bytes it read.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  constexpr auto kSize = static_cast<ssize_t>(sizeof(void*));
  const bool writable = write(ends[1], address, kSize) == kSize && read(ends[0], address, kSize) == kSize;
  close(ends[0]);
  close(ends[1]);
  return writable;
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void* exception_state() noexcept {
  thread_local std::array<uintptr_t, 4> state{};
  return state.data();
}

void at_thread_exit(void (*cleanup)(void*), void* value) {
  // Unlike a thread_local's destructor, a key's runs again if a later one makes an op.
  static const pthread_key_t key = [cleanup] {
    pthread_key_t made{};
    pthread_key_create(&made, cleanup);
    return made;
  }();
  pthread_setspecific(key, value);
}

}  // namespace opprof::system
