#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "checks.h"
#include "platform/private_heap.h"
#include "rig.h"

namespace opprof::testing {
namespace {

// Gives how many blocks were misaligned, or were overwritten while they were held.
int churn_private_heap(unsigned seed, int turns) {
  std::mt19937 random(seed);
  std::array<std::string_view, 64> held{};
  int faults = 0;
  const auto release = [&](std::string_view block) {
    faults += !block.empty() && block.find_first_not_of(block[0]) != std::string_view::npos ? 1 : 0;
    private_heap::release(const_cast<char*>(block.data()));
  };
  for (int turn = 0; turn < turns; ++turn) {
    const size_t bytes = random() % (size_t{1} << (random() % 19));
    const size_t alignment = size_t{1} << (random() % 13);
    auto* const memory = static_cast<char*>(private_heap::allocate(bytes, alignment));
    faults += reinterpret_cast<uintptr_t>(memory) % std::max<size_t>(alignment, 16) != 0 ? 1 : 0;
    std::memset(memory, turn, bytes);
    release(std::exchange(held.at(random() % held.size()), {memory, bytes}));
  }
  for (const std::string_view block : held) release(block);
  return faults;
}

TEST_CASE("the private heap gives threads aligned blocks that never overlap") {
  std::atomic<int> faults{0};
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (unsigned seed = 0; seed < 3; ++seed)
    threads.emplace_back([&, seed] { faults += churn_private_heap(seed, 3000); });
  for (std::thread& thread : threads) thread.join();
  CHECK(faults == 0);
}

TEST_CASE("the private heap reuses a block, and refuses what cannot be had") {
  void* const first = private_heap::allocate(1000);
  private_heap::release(first);
  void* const second = private_heap::allocate(1001);
  private_heap::release(second);
  CHECK(second == first);
  CHECK(private_heap::allocate(SIZE_MAX) == nullptr);
  CHECK(private_heap::allocate(size_t{1} << 60U) == nullptr);
}

TEST_CASE("a child that is forked while another thread allocates can allocate") {
  std::atomic<bool> is_done{false};
  std::thread other([&] {
    while (!is_done) private_heap::release(private_heap::allocate(64));
  });
  for (unsigned turn = 0; turn < 20; ++turn) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(churn_private_heap(turn, 50));
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
  is_done = true;
  other.join();
}

#if defined(OPPROF_PRIVATE_RUNTIME) && __GLIBC_PREREQ(2, 33)
TEST_CASE_FIXTURE(Rig, "records take nothing from malloc") {
  const auto bytes_in_use = [] {
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const size_t before = bytes_in_use();
  for (int number = 0; number < 2000; ++number) run(op("op " + std::to_string(number)), 1);
  const Snapshot snapshot = session.snapshot();
  CHECK(bytes_in_use() == before);
  CHECK(snapshot.records.size() == 2000);
}
#endif

}  // namespace
}  // namespace opprof::testing
