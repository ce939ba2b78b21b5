// Sends `new` to opprof's own heap. Each of our libraries has a copy that only it and its static libstdc++
// can see, so the program's `new` is untouched. libstdc++'s array and nothrow forms call these.

#include <cxxabi.h>

#include <new>

#include "platform/private_heap.h"
#include "platform/system.h"

void* operator new(size_t bytes, std::align_val_t alignment) {
  void* const memory = opprof::private_heap::allocate(bytes, static_cast<size_t>(alignment));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new(size_t bytes) { return operator new(bytes, std::align_val_t{alignof(std::max_align_t)}); }

void operator delete(void* memory) noexcept { opprof::private_heap::release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { opprof::private_heap::release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  opprof::private_heap::release(memory);
}

// An exception may be thrown in one of our libraries and caught in another, so their copies of libstdc++
// share one count of the exceptions in flight.
abi::__cxa_eh_globals* abi::__cxa_get_globals() noexcept {
  return static_cast<abi::__cxa_eh_globals*>(opprof::system::exception_state());
}
abi::__cxa_eh_globals* abi::__cxa_get_globals_fast() noexcept { return abi::__cxa_get_globals(); }
