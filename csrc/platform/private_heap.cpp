#include "platform/private_heap.h"

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "base/hash.h"
#include "platform/system.h"

namespace opprof::private_heap {
namespace {

// Smaller blocks are cut from chunks and reused by size. A larger one is a mapping of its own.
constexpr size_t kLargestPooledBytes = size_t{128} << 10U;
constexpr size_t kChunkBytes = size_t{2} << 20U;  // a huge page

// It lies just before the memory that the caller gets.
struct alignas(std::max_align_t) Header {
  void* block;
  size_t block_bytes;
};

struct FreeBlock {
  FreeBlock* next;
};

struct SizeClass {
  // Eight classes for each power of two, so that a block wastes at most an eighth.
  explicit SizeClass(size_t wanted) {
    const auto shift = static_cast<unsigned>(std::max(bit_width(wanted - 1), 8) - 4);
    const size_t steps = ((wanted - 1) >> shift) + 1;
    bytes = steps << shift;
    index = (size_t{8} * (shift - 4)) + steps;
  }

  size_t bytes;
  size_t index;
};

// All constant-initialised and never destroyed, as other static objects allocate.
std::mutex pool_mutex;
std::array<FreeBlock*, 128> free_blocks;
char* chunk_rest;
size_t chunk_rest_bytes;

// Not system::map_pages: a forked child needs these.
void* map(size_t bytes) {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

// A model has thousands of records, and its weights flush the TLB between two calls of each. So once the heap
// outgrows its first chunk, it asks for huge pages.
void* map_chunk() {
  if (chunk_rest == nullptr) return map(kChunkBytes);
  size_t room = 2 * kChunkBytes;
  void* chunk = map(room);
  if (chunk == nullptr) return nullptr;
  std::align(kChunkBytes, kChunkBytes, chunk, room);
  madvise(chunk, kChunkBytes, MADV_HUGEPAGE);
  return chunk;
}

void* take_block(const SizeClass& size) {
  const std::scoped_lock lock(pool_mutex);
  if (FreeBlock*& first = free_blocks[size.index]; first != nullptr) return std::exchange(first, first->next);
  if (chunk_rest_bytes < size.bytes) {
    void* const chunk = map_chunk();
    if (chunk == nullptr) return nullptr;
    chunk_rest = static_cast<char*>(chunk);
    chunk_rest_bytes = kChunkBytes;
  }
  chunk_rest_bytes -= size.bytes;
  return std::exchange(chunk_rest, chunk_rest + size.bytes);
}

// Registered before our other fork handlers, so that this lock is taken last and they may allocate.
[[gnu::constructor(101)]] void guard_forks() {
  const auto unlock = [] { pool_mutex.unlock(); };
  system::on_fork([] { pool_mutex.lock(); }, unlock, unlock);
}

}  // namespace

void* allocate(size_t bytes, size_t alignment) noexcept {
  if (bytes > PTRDIFF_MAX / 2 || alignment > PTRDIFF_MAX / 2) return nullptr;
  const SizeClass size(bytes + std::max(alignment, sizeof(Header)));
  void* const block = size.bytes <= kLargestPooledBytes ? take_block(size) : map(size.bytes);
  if (block == nullptr) return nullptr;
  void* memory = static_cast<Header*>(block) + 1;
  size_t room = size.bytes - sizeof(Header);
  std::align(alignment, bytes, memory, room);
  static_cast<Header*>(memory)[-1] = {block, size.bytes};
  return memory;
}

void release(void* memory) noexcept {
  if (memory == nullptr) return;
  const Header header = static_cast<Header*>(memory)[-1];
  if (header.block_bytes > kLargestPooledBytes) {
    munmap(header.block, header.block_bytes);
    return;
  }
  const std::scoped_lock lock(pool_mutex);
  FreeBlock*& first = free_blocks[SizeClass(header.block_bytes).index];
  first = new (header.block) FreeBlock{first};
}

}  // namespace opprof::private_heap
