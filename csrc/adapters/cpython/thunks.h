// A C function is not told which Python callable it serves, so each hook needs an address of its own.
#pragma once

#include <cstddef>
#include <optional>

// Every thunk jumps here with its index. CPython's calling conventions pass at most four words, all in
// registers, so one signature serves them all. method_hooks.cpp defines it.
extern "C" [[gnu::visibility("hidden")]] void* opprof_enter_hook(void* self, void* first, void* second,
                                                                 void* third, size_t index);

namespace opprof::python {

#if defined(__x86_64__) || defined(__aarch64__)
constexpr size_t kThunkCount = 32'768;
#else
constexpr size_t kThunkCount = 1'024;  // these are templates, which are slow to compile
#endif

void* thunk_at(size_t index);

// Empty if `function` is no thunk.
std::optional<size_t> index_of_thunk(const void* function);

}  // namespace opprof::python
