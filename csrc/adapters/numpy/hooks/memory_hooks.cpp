#include "adapters/numpy/hooks/memory_hooks.h"

#include <array>
#include <cstring>
#include <utility>

#include "adapters/arrays/numpy_abi.h"
#include "adapters/cpython/callers.h"
#include "adapters/cpython/patches.h"
#include "memory/log.h"

namespace opprof::numpy {

using namespace arrays;
namespace {

struct Allocator {
  void* context;
  void* (*allocate)(void*, size_t);
  void* (*allocate_zeros)(void*, size_t, size_t);
  void* (*reallocate)(void*, void*, size_t);
  void (*release)(void*, void*, size_t);
};

// PyDataMem_Handler
struct Handler {
  std::array<char, 127> name;
  uint8_t version;
  Allocator allocator;
};

// Positions in NumPy's table of C functions.
constexpr size_t kGetHandler = 305;
constexpr size_t kDefaultHandler = 306;

python::Patches& patches = *new python::Patches;
Allocator original{};
bool is_watching = false;
thread_local OpId running_op = 0;

// NumPy reallocates without the GIL while it reads text.
StackId callers_stack() noexcept {
  if (PyGILState_Check() == 0) return 0;
  try {
    Session& session = Session::instance();
    const python::ErrorSetAside keeps_error(PyErr_Occurred() != nullptr);
    return python::find_caller(session).stack;
  } catch (const std::exception&) {
    return 0;
  }
}

void* noted(void* address, size_t bytes, int64_t moved_bytes = 0) {
  MemoryLog& log = MemoryLog::instance();
  if (address != nullptr && log.is_wanted()) {
    log.allocated(
        {address, static_cast<int64_t>(bytes), running_op, callers_stack(), kHostDevice, moved_bytes});
  }
  return address;
}

void* allocate(void* context, size_t bytes) { return noted(original.allocate(context, bytes), bytes); }

void* allocate_zeros(void* context, size_t count, size_t item_bytes) {
  return noted(original.allocate_zeros(context, count, item_bytes), count * item_bytes);
}

void* reallocate(void* context, void* address, size_t bytes) {
  const int64_t old_bytes = MemoryLog::instance().freed(address);
  void* const moved = original.reallocate(context, address, bytes);
  // The old block is then still there.
  if (moved == nullptr && old_bytes > 0) noted(address, static_cast<size_t>(old_bytes), old_bytes);
  return noted(moved, bytes, old_bytes);
}

void release(void* context, void* address, size_t bytes) {
  MemoryLog::instance().freed(address);
  original.release(context, address, bytes);
}

// Null if it is not as expected.
Handler* default_handler() {
  PyObject* const capsule = *static_cast<PyObject**>(np.array_api[kDefaultHandler]);
  if (PyCapsule_IsValid(capsule, "mem_handler") == 0) return nullptr;
  auto* handler = static_cast<Handler*>(PyCapsule_GetPointer(capsule, "mem_handler"));
  const bool is_known = std::strncmp(handler->name.data(), "default_allocator", handler->name.size()) == 0 &&
                        handler->version == 1;
  return is_known ? handler : nullptr;
}

bool uses_default_handler() {
  const python::Ref current(reinterpret_cast<PyObject* (*)()>(np.array_api[kGetHandler])());
  if (!current) PyErr_Clear();
  return current.get() == *static_cast<PyObject**>(np.array_api[kDefaultHandler]);
}

}  // namespace

void watch_allocations() {
  Handler* const handler = is_watching ? nullptr : default_handler();
  if (handler == nullptr) return;
  // Made now, it cannot fail inside NumPy's allocator.
  MemoryLog::instance();
  Allocator& allocator = handler->allocator;
  if (original.allocate == nullptr) original = allocator;
  patches.set(&allocator.release, release);
  patches.set(&allocator.reallocate, reallocate);
  patches.set(&allocator.allocate_zeros, allocate_zeros);
  patches.set(&allocator.allocate, allocate);
  is_watching = true;
}

void unwatch_allocations() {
  patches.restore();
  is_watching = false;
}

OpId AllocatingOp::enter(OpId op) {
  // The flag may have been set since the start.
  watch_allocations();
  thread_local uint32_t checked_epoch = 0;
  Session& session = Session::instance();
  if (std::exchange(checked_epoch, session.epoch()) != session.epoch() &&
      !(is_watching && uses_default_handler())) {
    session.add_note(
        "NumPy has another allocator than its default one, so record_memory misses the arrays that it "
        "makes.");
  }
  return std::exchange(running_op, op);
}

void AllocatingOp::leave(OpId outer) { running_op = outer; }

}  // namespace opprof::numpy
