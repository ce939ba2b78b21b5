#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <system_error>

#include "device/system.h"

namespace opprof::system {
namespace {

std::optional<uint64_t> read_number(const std::string& path) {
  uint64_t number = 0;
  if (std::ifstream(path) >> number) return number;
  return std::nullopt;
}

std::optional<uint64_t> read_field(const std::string& path, std::string_view name) {
  std::ifstream file(path);
  uint64_t number = 0;
  for (std::string word; file >> word;) {
    if (word == name && file >> number) return number;
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* controller;
  const char* limit;
  const char* usage;
  const char* reclaimable;
};

constexpr std::array<CgroupFiles, 2> kCgroupVersions{{
    {"/sys/fs/cgroup", "0::", "/memory.max", "/memory.current", "inactive_file"},
    {"/sys/fs/cgroup/memory", ":memory:", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
     "total_inactive_file"},
}};

std::string own_cgroup(const std::string& root, std::string_view controller) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const size_t at = line.find(controller);
    if (at != std::string::npos) return line.substr(at + controller.size());
  }
  return "";
}

std::optional<uint64_t> cgroup_room_bytes(const std::string& folder, const CgroupFiles& files) {
  const auto limit = read_number(folder + files.limit);
  const auto usage = read_number(folder + files.usage);
  if (!limit || !usage) return std::nullopt;
  const uint64_t reclaimable = read_field(folder + "/memory.stat", files.reclaimable).value_or(0);
  const uint64_t used = *usage - std::min(*usage, reclaimable);
  return *limit - std::min(*limit, used);
}

}  // namespace

int64_t process_id() { return getpid(); }

int64_t thread_id() { return syscall(SYS_gettid); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<uint64_t> available_memory_bytes(const std::string& root) {
  std::optional<uint64_t> least = read_field(root + "/proc/meminfo", "MemAvailable:");
  if (least) *least *= 1024;
  for (const CgroupFiles& files : kCgroupVersions) {
    // A limit on any group above ours binds too.
    const std::string mount = root + files.mount;
    std::string group = own_cgroup(root, files.controller);
    while (true) {
      if (const auto room = cgroup_room_bytes(mount + group, files)) {
        least = std::min(least.value_or(*room), *room);
      }
      const size_t slash = group.rfind('/');
      if (slash == std::string::npos) break;
      group.erase(slash);
    }
  }
  return least;
}

void prefer_huge_pages(void* memory, size_t bytes) noexcept {
  const auto page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page_bytes, page_bytes, memory, bytes) != nullptr) madvise(memory, bytes, MADV_HUGEPAGE);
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

void at_thread_exit(void (*cleanup)(void*), void* value) {
  // Unlike a thread_local's destructor, a key's runs again if a later one makes an op.
  static const pthread_key_t key = [cleanup] {
    pthread_key_t made{};
    pthread_key_create(&made, cleanup);
    return made;
  }();
  pthread_setspecific(key, value);
}

void write_atomically(const std::string& path, std::string_view text) {
  const std::string partial = path + "." + std::to_string(thread_id()) + ".partial";
  const int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  int error = file < 0 ? errno : 0;
  while (error == 0 && !text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (error == 0 && fsync(file) != 0) error = errno;
  if (file >= 0) close(file);
  if (error == 0 && std::rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) {
    unlink(partial.c_str());
    throw std::system_error(error, std::generic_category(), "cannot write " + path);
  }
}

}  // namespace opprof::system
