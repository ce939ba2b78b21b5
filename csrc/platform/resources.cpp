// What Linux tells of the caches, CPUs and memory that this process may use.
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "platform/system.h"

namespace opprof::system {
namespace {

constexpr int kMostCpus = 16384;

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

constexpr std::array<CgroupFiles, 2> kCgroupVersions{
    {
        {"/sys/fs/cgroup", "", "/memory.max", "/memory.current", "inactive_file"},
        {
            "/sys/fs/cgroup/memory",
            "memory",
            "/memory.limit_in_bytes",
            "/memory.usage_in_bytes",
            "total_inactive_file",
        },
    },
};

// A line is `id:controllers:path`, with commas between the controllers. Version 2 names none.
std::string own_cgroup(const std::string& root, const std::string& controller) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (("," + controllers + ",").find("," + controller + ",") != std::string::npos) return path;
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

// Ours and each group above it, since a limit on any of them binds.
std::vector<std::string> cgroup_folders(const std::string& root, const char* mount, const char* controller) {
  std::vector<std::string> folders;
  for (std::string group = own_cgroup(root, controller);; group.erase(group.rfind('/'))) {
    folders.emplace_back(root).append(mount).append(group);
    if (group.find('/') == std::string::npos) return folders;
  }
}

std::string cpu_folder(const std::string& root, int cpu) {
  return root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu);
}

// As in "0-3,8".
std::vector<int> read_cpu_list(const std::string& path) {
  std::vector<int> cpus;
  std::ifstream file(path);
  for (int first = 0; file >> first; file.ignore()) {
    int last = first;
    if (file.peek() == '-') file.ignore() >> last;
    for (int cpu = first; cpu <= std::min(last, kMostCpus); ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

uint64_t read_size_bytes(const std::string& path) {
  uint64_t number = 0;
  char unit = 0;
  std::ifstream(path) >> number >> unit;
  if (unit == 'M') return number << 20U;
  return unit == 'K' ? number << 10U : number;
}

}  // namespace

std::optional<uint64_t> available_memory_bytes(const std::string& root) {
  std::optional<uint64_t> least = read_field(root + "/proc/meminfo", "MemAvailable:");
  if (least) *least *= 1024;
  for (const CgroupFiles& files : kCgroupVersions) {
    for (const std::string& folder : cgroup_folders(root, files.mount, files.controller)) {
      if (const auto room = cgroup_room_bytes(folder, files)) least = std::min(least.value_or(*room), *room);
    }
  }
  return least;
}

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> least;
  // No limit is written "max" or -1, and both leave the quota at 0 or less.
  const auto bind = [&least](double quota, double period) {
    if (quota > 0 && period > 0) least = std::min(least.value_or(quota / period), quota / period);
  };
  for (const std::string& folder : cgroup_folders(root, "/sys/fs/cgroup", "")) {
    double quota = 0;
    double period = 0;
    std::ifstream(folder + "/cpu.max") >> quota >> period;
    bind(quota, period);
  }
  for (const std::string& folder : cgroup_folders(root, "/sys/fs/cgroup/cpu", "cpu")) {
    double quota = 0;
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    bind(quota, static_cast<double>(read_number(folder + "/cpu.cfs_period_us").value_or(0)));
  }
  return least;
}

std::vector<int> allowed_cpus() {
  std::vector<cpu_set_t> mask(kMostCpus / CPU_SETSIZE);
  const size_t size = mask.size() * sizeof(cpu_set_t);
  // The main thread's too: a pool may have pinned the one that calls.
  std::vector<cpu_set_t> own(mask.size());
  if (sched_getaffinity(getpid(), size, mask.data()) != 0 || sched_getaffinity(0, size, own.data()) != 0) {
    return {0};
  }
  CPU_OR_S(size, mask.data(), mask.data(), own.data());
  const auto is_allowed = [&](int cpu) { return CPU_ISSET_S(cpu, size, mask.data()) != 0; };
  std::vector<int> cpus;
  std::vector<int> siblings;
  for (int cpu = 0; cpu < kMostCpus; ++cpu) {
    if (!is_allowed(cpu)) continue;
    const std::vector<int> core = read_cpu_list(cpu_folder("", cpu) + "/topology/thread_siblings_list");
    const auto is_earlier = [&](int other) { return other < cpu && is_allowed(other); };
    (std::any_of(core.begin(), core.end(), is_earlier) ? siblings : cpus).push_back(cpu);
  }
  cpus.insert(cpus.end(), siblings.begin(), siblings.end());
  return cpus;
}

std::vector<Cache> data_caches(int cpu, const std::string& root) {
  std::vector<Cache> caches;
  for (int index = 0;; ++index) {
    const std::string folder = cpu_folder(root, cpu) + "/cache/index" + std::to_string(index);
    if (access(folder.c_str(), F_OK) != 0) break;
    std::string type;
    std::ifstream(folder + "/type") >> type;
    Cache cache{
        static_cast<int>(read_number(folder + "/level").value_or(caches.size() + 1)),
        read_size_bytes(folder + "/size"),
        read_number(folder + "/ways_of_associativity").value_or(0),
        read_number(folder + "/coherency_line_size").value_or(0),
        read_cpu_list(folder + "/shared_cpu_list"),
    };
    if (type != "Instruction" && cache.size_bytes > 0) caches.push_back(std::move(cache));
  }
  std::sort(caches.begin(), caches.end(), [](const Cache& a, const Cache& b) { return a.level < b.level; });
  return caches;
}

std::optional<uint64_t> largest_cache_bytes(const std::string& root) {
  std::optional<uint64_t> largest;
  for (const Cache& cache : data_caches(0, root)) largest = std::max(largest.value_or(0), cache.size_bytes);
  return largest;
}

}  // namespace opprof::system
