#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "base/finally.h"
#include "platform/system.h"

namespace opprof::system {
namespace {

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// These give 0 or an errno.
int write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

int write_stream(const std::string& path, std::string_view text) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return errno;
  const int error = write_all(file, text);
  close(file);
  return error;
}

// A file that `starts_unnamed` gets its name only once it is whole, so a process that is killed leaves
// nothing.
int write_new_file(const std::string& path, std::string_view text, std::optional<mode_t> mode,
                   bool starts_unnamed) {
  const int file = starts_unnamed
                       ? open((folder_of(path) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666)
                       : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (file < 0) return errno;
  const Finally closes([file] { close(file); });
  if (mode) fchmod(file, *mode);  // some file systems have no modes
  if (const int error = write_all(file, text); error != 0) return error;
  if (fsync(file) != 0) return errno;
  const std::string open_file = "/proc/self/fd/" + std::to_string(file);
  return !starts_unnamed ||
                 linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0
             ? 0
             : errno;
}

int replace_file(const std::string& path, std::string_view text, std::optional<mode_t> mode) {
  // Machines and containers that share a folder can have the same thread ids.
  const std::string partial =
      folder_of(path) + ".opprof-" + host_name() + "-" + std::to_string(thread_id()) + ".tmp";
  // Some file systems, such as NFS, have no unnamed files.
  int error = write_new_file(partial, text, mode, true) == 0 ? 0 : write_new_file(partial, text, mode, false);
  if (error == 0 && std::rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) unlink(partial.c_str());
  return error;
}

}  // namespace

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

std::string follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  std::array<char, PATH_MAX> target{};
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) break;
    path = target[0] == '/' ? "" : folder_of(path);
    path.append(target.data(), static_cast<size_t>(length));
  }
  return path;
}

void write_atomically(const std::string& path, std::string_view text) {
  struct stat old{};
  int error = stat(path.c_str(), &old) == 0 ? 0 : errno;
  if (error == ENOENT) {
    error = replace_file(follow_links(path), text, std::nullopt);
  } else if (error == 0) {
    error = S_ISREG(old.st_mode) ? replace_file(follow_links(path), text, old.st_mode & 0777U)
                                 : write_stream(path, text);
  }
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot write " + path);
}

}  // namespace opprof::system
