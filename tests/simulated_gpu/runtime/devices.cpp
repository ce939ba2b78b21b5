// What the simulated devices say about themselves.
#include <cstdio>
#include <cstring>

#include "front_end.h"

namespace sim {
namespace {

#ifdef SIMULATE_HIP
constexpr bool kIsHip = true;
#else
constexpr bool kIsHip = false;
#endif

constexpr int kMajor = kIsHip ? 9 : 8;
constexpr int kWarpSize = kIsHip ? 64 : 32;
constexpr int kThreadsPerBlock = 1024;
constexpr int kSharedBytes = 48 << 10;

struct Attribute {
  int cuda, hip, value;
};
constexpr Attribute kAttributes[] = {
    {1, 56, kThreadsPerBlock},
    {2, 26, kThreadsPerBlock},  // block x, y, z
    {3, 27, kThreadsPerBlock},
    {4, 28, 64},
    {5, 29, 0x7fffffff},  // grid x, y, z
    {6, 30, 0xffff},
    {7, 31, 0xffff},
    {8, 74, kSharedBytes},
    {10, 87, kWarpSize},
    {13, 5, 1'500'000},  // core clock, kHz
    {16, 63, kMultiprocessors},
    {36, 60, kMemoryClockKhz},
    {37, 59, kBusWidthBits},
    {38, 19, kL2Bytes},
    {39, 57, 2048},  // threads on a multiprocessor
    {75, 23, kMajor},
};

// The fields with which both vendors' device properties begin.
struct Properties {
  char name[256];
  char identifiers[32];
  std::size_t total_bytes, shared_bytes;
  int registers, warp_size;
  std::size_t pitch;
  int threads_per_block, block[3], grid[3], clock_khz;
  std::size_t constant_bytes;
  int major, minor;
};
constexpr std::size_t kPropertiesBytes = kIsHip ? 1472 : 1008;
constexpr std::size_t kMultiprocessorsOffset = kIsHip ? 388 : 384;
constexpr std::size_t kHipArchitectureOffset = 1160;

Status check_query(int device) {
  TRY(injected_fault("device_query"));
  return is_device(device) ? kSuccess : kInvalidDevice;
}

}  // namespace

Status device_count(int* count) {
  TRY(check_query(0));
  return give(count, kDeviceCount);
}

Status device_name(char* name, int length, int device) {
  TRY(check_query(device));
  if (name == nullptr || length <= 0) return kInvalidValue;
  std::snprintf(name, length, "Simulated %s GPU %d", kIsHip ? "HIP" : "CUDA", device);
  return kSuccess;
}

Status device_attribute(int* value, int attribute, int device) {
  TRY(check_query(device));
  for (const Attribute& known : kAttributes) {
    if ((kIsHip ? known.hip : known.cuda) == attribute) return give(value, known.value);
  }
  return attribute < 0 ? kInvalidValue : give(value, 0);
}

Status device_memory(std::size_t* bytes, int device) {
  TRY(check_query(device));
  return give(bytes, state().settings.memory_bytes);
}

Status device_properties(void* properties, int device) {
  Properties known{.total_bytes = state().settings.memory_bytes,
                   .shared_bytes = kSharedBytes,
                   .warp_size = kWarpSize,
                   .threads_per_block = kThreadsPerBlock,
                   .block = {kThreadsPerBlock, kThreadsPerBlock, 64},
                   .grid = {0x7fffffff, 0xffff, 0xffff},
                   .major = kMajor};
  TRY(device_name(known.name, sizeof known.name, device));
  auto* bytes = static_cast<char*>(std::memset(properties, 0, kPropertiesBytes));
  std::memcpy(bytes, &known, sizeof known);
  std::memcpy(bytes + kMultiprocessorsOffset, &kMultiprocessors, sizeof kMultiprocessors);
  if (kIsHip) std::memcpy(bytes + kHipArchitectureOffset, "gfx90a", sizeof "gfx90a");
  return kSuccess;
}

Status function_attribute(int* value, int attribute) {
  constexpr int kMaxThreadsPerBlock = 0;
  return give(value, attribute == kMaxThreadsPerBlock ? kThreadsPerBlock : 0);
}

}  // namespace sim
