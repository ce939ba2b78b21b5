// clang-format off
#include "adapters/cpython/private_headers.h"
// clang-format on
#include "adapters/cpython/interpreter_remote.h"

#include <algorithm>
#include <cstring>

#include "adapters/cpython/ref.h"
#include "platform/sampling.h"

namespace opprof::python {

#ifdef OPPROF_KNOWS_INTERPRETER
namespace {

// A list that is read while it changes may seem to have no end.
constexpr size_t kMostLinks = 8'192;

uint64_t instruction_in(const PrivateFrame* address, const PrivateFrame& copy) {
  return mix(mix(reinterpret_cast<uintptr_t>(address), reinterpret_cast<uintptr_t>(code_of(copy))),
             static_cast<uint64_t>(offset_of(copy))) |
         1U;
}

bool read_thread(const RemoteThread& thread, PyThreadState& copy) {
  return system::read_memory(thread.address, copy) && copy.id == thread.id;
}

std::optional<RemoteCode> code_running_in(const PrivateFrame& copy, RemoteCodes& codes) {
  const std::optional<RemoteCode> code = codes.find(code_of(copy));
  const intptr_t offset = offset_of(copy);
  const bool is_inside =
      code && offset >= -kCodeUnitBytes && offset < code->bytecode_bytes && offset % 2 == 0;
  return is_inside ? code : std::nullopt;
}

#if PY_VERSION_HEX >= 0x030B0000

// Frames lie one after another in a chunk of memory, except those of generators. One copy of the chunk shows
// them all at nearly the same moment.
class FrameCopies {
 public:
  explicit FrameCopies(std::vector<char>& buffer) : bytes_(buffer) {}

  bool read(const RemoteThread& thread, const PyThreadState& fields, const PrivateFrame*& innermost) {
    constexpr ptrdiff_t kMostBytes = 65'536;
    constexpr ptrdiff_t kRoomForNewFrames = 1'024;
    chunk_ = reinterpret_cast<const char*>(fields.datastack_chunk);
    top_ = reinterpret_cast<const char*>(fields.datastack_top);
    const ptrdiff_t wanted = std::min(top_ - chunk_ + kRoomForNewFrames,
                                      reinterpret_cast<const char*>(fields.datastack_limit) - chunk_);
    bytes_.resize(chunk_ != nullptr ? std::clamp<ptrdiff_t>(wanted, 0, kMostBytes) : 0);
    return system::read_memory({{static_cast<const void*>(innermost_frame_slot(thread.address, fields)),
                                 static_cast<void*>(&innermost), sizeof(void*)},
                                {chunk_, bytes_.data(), bytes_.size()}});
  }

  bool copy(const PrivateFrame* address, PrivateFrame& frame) {
    if (!holds(address)) return system::read_memory(address, frame);
    std::memcpy(&frame, &bytes_[reinterpret_cast<const char*>(address) - chunk_], sizeof(frame));
    return true;
  }

  // Whatever calls the frame at `address` lies below it.
  void pass(const PrivateFrame* address) {
    if (holds(address)) top_ = reinterpret_cast<const char*>(address);
  }

  // For a broken link: the innermost sound frame that has not been passed. The outer frames are the stable
  // ones, so the search goes up from them. Without it, code that makes many short calls would be missed.
  const PrivateFrame* next_sound_frame(RemoteCodes& codes) {
    _PyStackChunk header;
    if (bytes_.size() < sizeof(header)) return nullptr;
    std::memcpy(&header, bytes_.data(), sizeof(header));
    // A thread's first chunk leaves its first slot empty.
    const char* at =
        chunk_ + offsetof(_PyStackChunk, data) + (header.previous == nullptr ? sizeof(void*) : 0);
    const PrivateFrame* found = nullptr;
    PrivateFrame frame{};
    while (at < top_) {
      const auto* const address = reinterpret_cast<const PrivateFrame*>(at);
      const auto code = holds(address) && copy(address, frame) ? code_running_in(frame, codes) : std::nullopt;
      if (!code) break;
      found = address;
      at += offsetof(PrivateFrame, localsplus) + (code->local_slots * sizeof(void*));
    }
    return found;
  }

 private:
  bool holds(const PrivateFrame* address) const {
    // A torn link may be any number, so nothing is added to it: the sum could wrap round.
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(chunk_);
    return bytes_.size() >= sizeof(PrivateFrame) && offset <= bytes_.size() - sizeof(PrivateFrame);
  }

  std::vector<char>& bytes_;
  const char* chunk_ = nullptr;
  const char* top_ = nullptr;
};

// A frame that only marks where C code entered the interpreter.
bool is_marker(const PrivateFrame& frame) {
#if PY_VERSION_HEX >= 0x030E0000
  return frame.owner == FRAME_OWNED_BY_INTERPRETER;
#elif PY_VERSION_HEX >= 0x030C0000
  return frame.owner == FRAME_OWNED_BY_CSTACK;
#else
  return static_cast<void>(frame), false;
#endif
}

bool is_generator(const PrivateFrame& frame) { return frame.owner == FRAME_OWNED_BY_GENERATOR; }

bool has_left(const PrivateFrame& frame) {
  return is_generator(frame) ? frame.previous == nullptr : frame.owner != FRAME_OWNED_BY_THREAD;
}

#else

// On 3.10 each frame is an object of its own, so a broken walk can only be tried again.
class FrameCopies {
 public:
  explicit FrameCopies(std::vector<char>& /*buffer*/) {}

  static bool read(const RemoteThread& /*thread*/, const PyThreadState& fields,
                   const PrivateFrame*& innermost) {
    innermost = fields.frame;
    return true;
  }
  static bool copy(const PrivateFrame* address, PrivateFrame& frame) {
    return system::read_memory(address, frame);
  }
  static void pass(const PrivateFrame* /*address*/) {}
  static const PrivateFrame* next_sound_frame(RemoteCodes& /*codes*/) { return nullptr; }
};

bool is_marker(const PrivateFrame& /*frame*/) { return false; }
bool is_generator(const PrivateFrame& /*frame*/) { return false; }
// A frame's link to its caller is cleared just after its state says that it has returned.
bool has_left(const PrivateFrame& frame) {
  return frame.f_back == nullptr && frame.f_state != FRAME_EXECUTING;
}

#endif

}  // namespace

RemoteInterpreter::RemoteInterpreter() : interpreter_(PyInterpreterState_Get()) {
  // A wheel may run on another patch release than it was built for. The collector's flag is believed only if
  // the list of callbacks is where the headers say, right beside it.
  const Ref module(PyImport_ImportModule("gc"));
  const Ref callbacks(module ? PyObject_GetAttrString(module.get(), "callbacks") : nullptr);
  PyErr_Clear();
  if (callbacks && callbacks.get() == interpreter_->gc.callbacks)
    is_collecting_ = &interpreter_->gc.collecting;
  if (const _gil_runtime_state* gil = find_gil())
    gil_holder_ = reinterpret_cast<const void* const*>(&gil->last_holder);
}

std::vector<RemoteThread> RemoteInterpreter::list_threads() const {
  std::vector<RemoteThread> threads;
  if (is_finalizing()) return threads;
  PyThreadState copy{};
  for (const PyThreadState* address = PyInterpreterState_ThreadHead(interpreter_);
       address != nullptr && threads.size() < kMostLinks; address = copy.next) {
    if (!system::read_memory(address, copy) || copy.interp != interpreter_) break;
    threads.push_back({address, copy.id, static_cast<pthread_t>(copy.thread_id)});
  }
  std::reverse(threads.begin(), threads.end());
  return threads;
}

bool RemoteInterpreter::read_stack(const RemoteThread& thread, RemoteCodes& codes,
                                   const WantsCaller& wants_caller, RemoteStack& stack) {
  PyThreadState fields{};
  FrameCopies copies(chunk_);
  const PrivateFrame* address = nullptr;
  if (!read_thread(thread, fields) || !copies.read(thread, fields, address)) return false;
  stack.frames.clear();
  stack.instruction = 0;
  stack.context = fields.context;
  for (size_t links = 0; links < kMostLinks; ++links) {
    if (address == nullptr) {
      // Frames that are left over in the chunk show that the chain was cut short.
      address = copies.next_sound_frame(codes);
      if (address == nullptr) return true;
    }
    PrivateFrame frame{};
    const bool is_read = copies.copy(address, frame);
    if (is_read && links == 0) stack.instruction = instruction_in(address, frame);
    if (is_read && is_marker(frame)) {
      address = previous_of(frame);
      continue;
    }
    copies.pass(address);
    const auto code = is_read && !has_left(frame) ? code_running_in(frame, codes) : std::nullopt;
    if (!code) {
      address = copies.next_sound_frame(codes);
      if (address == nullptr) return false;
      continue;
    }
    const auto offset = static_cast<int>(offset_of(frame));
    if (offset >= code->first_offset || is_generator(frame)) {
      stack.frames.push_back({const_cast<PrivateFrame*>(address), code_of(frame), offset});
      if (!wants_caller(*code)) return true;
    }
    address = previous_of(frame);
  }
  return true;
}

uint64_t RemoteInterpreter::read_instruction(const RemoteThread& thread) {
  PyThreadState fields{};
  PrivateFrame* address = nullptr;
  PrivateFrame frame{};
  const bool is_read = read_thread(thread, fields) &&
                       system::read_memory(innermost_frame_slot(thread.address, fields), address) &&
                       address != nullptr &&
                       system::read_memory(static_cast<const PrivateFrame*>(address), frame);
  return is_read ? instruction_in(address, frame) : 0;
}

const void* RemoteInterpreter::read_outer_context(const void* context) {
  // A context begins like this in every version.
  struct ContextStart {
    PyObject header;
    const void* outer;
  } copy{};
  const bool is_read =
      context != nullptr && system::read_memory(static_cast<const ContextStart*>(context), copy);
  return is_read && copy.header.ob_type == &PyContext_Type ? copy.outer : nullptr;
}

bool RemoteInterpreter::is_collecting_garbage(const RemoteThread& thread) const {
  int is_collecting = 0;
  const void* holder = thread.address;
  if (is_collecting_ == nullptr || !system::read_memory(is_collecting_, is_collecting) || is_collecting == 0)
    return false;
  return (gil_holder_ == nullptr || system::read_memory(gil_holder_, holder)) && holder == thread.address;
}

#else

RemoteInterpreter::RemoteInterpreter() = default;
std::vector<RemoteThread> RemoteInterpreter::list_threads() const { return {}; }
bool RemoteInterpreter::read_stack(const RemoteThread&, RemoteCodes&, const WantsCaller&, RemoteStack&) {
  return false;
}
uint64_t RemoteInterpreter::read_instruction(const RemoteThread&) { return 0; }
const void* RemoteInterpreter::read_outer_context(const void*) { return nullptr; }
bool RemoteInterpreter::is_collecting_garbage(const RemoteThread&) const { return false; }

#endif

}  // namespace opprof::python
