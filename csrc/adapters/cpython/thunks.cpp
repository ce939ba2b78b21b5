#include "adapters/cpython/thunks.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#if defined(__x86_64__) || defined(__aarch64__)

// Each thunk is a landing pad for indirect calls, a load of the fifth argument, and a jump.
#ifdef __x86_64__
#define OPPROF_THUNK "endbr64\n movl $opprof_thunk_index, %r8d\n jmp opprof_enter_hook\n"
#else
#define OPPROF_THUNK "hint #34\n mov x4, #opprof_thunk_index\n b opprof_enter_hook\n"
#endif

asm(".pushsection .text.opprof_thunks, \"ax\", %progbits\n"
    ".globl opprof_thunks\n .hidden opprof_thunks\n .balign 16\n"
    "opprof_thunks:\n"
    ".set opprof_thunk_index, 0\n"
    ".rept 32768\n" OPPROF_THUNK
    ".balign 16\n"
    ".set opprof_thunk_index, opprof_thunk_index + 1\n"
    ".endr\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] void opprof_thunks();

namespace opprof::python {

constexpr size_t kThunkBytes = 16;

void* thunk_at(size_t index) { return reinterpret_cast<char*>(opprof_thunks) + (index * kThunkBytes); }

std::optional<size_t> index_of_thunk(const void* function) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(function) - reinterpret_cast<uintptr_t>(opprof_thunks);
  return offset < kThunkCount * kThunkBytes ? std::optional(offset / kThunkBytes) : std::nullopt;
}

}  // namespace opprof::python

#else

namespace opprof::python {
namespace {

template <size_t kIndex>
void* thunk(void* self, void* first, void* second, void* third) {
  return opprof_enter_hook(self, first, second, third, kIndex);
}

template <size_t... kIndices>
auto make_thunks(std::index_sequence<kIndices...> /*indices*/) {
  return std::array{reinterpret_cast<void*>(&thunk<kIndices>)...};
}

const auto kThunks = make_thunks(std::make_index_sequence<kThunkCount>());

}  // namespace

void* thunk_at(size_t index) { return kThunks[index]; }

std::optional<size_t> index_of_thunk(const void* function) {
  const auto index =
      static_cast<size_t>(std::find(kThunks.begin(), kThunks.end(), function) - kThunks.begin());
  return index < kThunkCount ? std::optional(index) : std::nullopt;
}

}  // namespace opprof::python

#endif
