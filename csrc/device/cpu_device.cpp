#include "device/cpu_device.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "platform/system.h"

namespace opprof {
namespace {

constexpr size_t kLargeBytes = size_t{4} << 20U;

// With overcommit a large malloc succeeds, and the program is killed when the pages are touched.
bool leaves_room_for_the_program(size_t bytes) noexcept {
  try {
    const auto available = system::available_memory_bytes();
    return !available || bytes <= *available / 2;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

Stamp CpuDevice::stamp(Stream /*stream*/) { return clock_.now_ns(); }

int64_t CpuDevice::elapsed_ns(Stamp start, Stamp end) {
  return std::max<int64_t>(0, end - start - clock_.cost_ns());
}

void* CpuDevice::allocate(size_t bytes) noexcept {
  if (bytes < kLargeBytes) return std::malloc(std::max<size_t>(bytes, 1));
  if (!leaves_room_for_the_program(bytes)) return nullptr;
  void* memory = std::malloc(bytes);
  // NumPy does the same from this size on, and small pages would slow the scratch copy alone.
  if (memory != nullptr) system::prefer_huge_pages(memory, bytes);
  return memory;
}

void CpuDevice::release(void* memory) noexcept { std::free(memory); }

void CpuDevice::fill(void* memory, size_t bytes, Stream /*stream*/) { std::memset(memory, 1, bytes); }

void CpuDevice::copy(void* to, const void* from, size_t bytes, Stream /*stream*/) {
  std::memcpy(to, from, bytes);
}

bool CpuDevice::flush_caches(Stream stream) {
  std::call_once(flush_buffer_is_made_, [&] {
    constexpr uint64_t kAssumedCacheBytes = uint64_t{64} << 20U;
    // Twice the size, since a cache does not always evict its oldest line.
    flush_bytes_ = 2 * system::largest_cache_bytes().value_or(kAssumedCacheBytes);
    if (const Scratch& buffer = flush_buffer_.emplace(*this, flush_bytes_))
      fill(buffer.data(), flush_bytes_, stream);
  });
  if (!flush_buffer_ || !*flush_buffer_) return false;
  // It only reads: lines left dirty would be written back at the op's expense.
  constexpr size_t kLineBytes = 64;
  const volatile char* const buffer = flush_buffer_->data();
  for (size_t at = 0; at < flush_bytes_; at += kLineBytes) static_cast<void>(buffer[at]);
  return true;
}

}  // namespace opprof
