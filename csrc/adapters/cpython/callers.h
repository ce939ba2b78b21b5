// Finds the user's line behind an op. It needs the GIL, but where it says otherwise.
#pragma once

#include <Python.h>

#include <string>

#include "adapters/cpython/interpreter.h"
#include "core/session.h"

namespace opprof::python {

struct Caller {
  const void* frame = nullptr;  // the nearest outside the libraries; good only for comparing
  StackId stack = 0;
};

// Frames of files under `prefix` are skipped.
void add_library_prefix(const std::string& prefix);

// A stack ends at a frame of this file: what lies beyond only launched the program.
void set_launcher_file(const std::string& path);

enum class FrameOwner : uint8_t { kUser, kLibrary, kLauncher };

// These two need no GIL. The count goes up when a file's origin may have changed.
FrameOwner owner_of_file(std::string_view file);
uint32_t file_owners_version();

// What is known of one instruction. `stack` is the stack so far with that instruction's frame added.
struct Site {
  FrameOwner origin;
  StackId stack;
};

struct SiteKey {
  static constexpr int kAnywhere = -1000;

  PyCodeObject* code;
  int offset;  // kAnywhere when no stack is wanted
  StackId inner;

  uint64_t hash() const {
    return mix(reinterpret_cast<uintptr_t>(code), (uint64_t{inner} << 32U) | static_cast<uint32_t>(offset));
  }
  bool operator==(const SiteKey& other) const {
    return code == other.code && offset == other.offset && inner == other.inner;
  }
};

// These two need no GIL either, if the code is running in the calling thread.
Site describe_site(const SiteKey& key);

template <class SiteOf>
[[gnu::always_inline]] inline Caller walk_frames(RunningFrame frame, int depth, const SiteOf& site_of) {
  Caller caller;
  for (; frame.handle != nullptr; frame = caller_of(frame)) {
    const Site site = site_of({frame.code, depth > 0 ? frame.offset : SiteKey::kAnywhere, caller.stack});
    if (site.origin == FrameOwner::kLibrary) continue;
    if (site.origin == FrameOwner::kLauncher) break;
    if (caller.frame == nullptr) caller.frame = frame.handle;
    if (site.stack == 0) break;
    caller.stack = site.stack;
    if (--depth == 0) break;
  }
  return caller;
}

// Keeps at most `depth` frames. A line that was seen before costs one lookup a frame.
Caller find_caller(const Session& session, int depth);

// Stands for a frame since which whatever runs counts as the library's.
inline const void* const kEveryFrame = Owners::kAnyCaller;

// False if the user's code has been called from `outer_frame`, or if that frame is another greenlet's.
bool only_library_code_runs_since(const void* outer_frame);

// Whether the user's code is among the frames of a traceback, which may be null.
bool passes_through_user_code(PyObject* traceback);

// Lets go of the code objects that are remembered.
void forget_call_sites();

// Lone surrogates, as in an undecodable file name, come out escaped. It needs no GIL.
std::string to_utf8(PyObject* text);

}  // namespace opprof::python
