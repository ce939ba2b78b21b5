// From a thread's frames to a stack: the user's lines, and the line inside a package that they led to.
// Ops and samples share it, so that both land on the same lines. Nothing here needs the GIL.
#pragma once

#include "adapters/cpython/code_owners.h"
#include "adapters/cpython/interpreter.h"
#include "core/session.h"

namespace opprof::python {

// One instruction, as a step that extends the stack `inner`.
struct SiteKey {
  // As an offset: only the code's owner is wanted.
  static constexpr int kAnywhere = -1000;
  // Added to an offset, which is even: a package's line stands in for the user's.
  static constexpr int kAsUsersLine = 1;

  const void* code;
  int offset;
  StackId inner;

  uint64_t hash() const {
    return mix(reinterpret_cast<uintptr_t>(code), (uint64_t{inner} << 32U) | static_cast<uint32_t>(offset));
  }
  bool operator==(const SiteKey& other) const {
    return code == other.code && offset == other.offset && inner == other.inner;
  }
};

struct Site {
  CodeOwner owner;
  StackId stack = 0;  // `inner` and this line; 0 if such a line is never shown, or if there is no room
};

// A cached `Site` holds for as long as this stays the same.
inline uint64_t sites_version(const Session& session) {
  return (uint64_t{session.epoch()} << 32U) | code_owners_version();
}

// `line_at(offset)` is called only if the line is needed.
template <class LineAt>
Site describe_site(const SiteKey& key, CodeName code, const LineAt& line_at) {
  code.file = true_file_of(code);
  const CodeOwner owner = owner_of(code);
  if (!owner.is_shown() || key.offset == SiteKey::kAnywhere) return {owner, 0};
  const int as_users_line = key.offset & SiteKey::kAsUsersLine;
  const int line = std::max(0, line_at(key.offset - as_users_line));
  const Frame frame{code.file, code.function, line, package_path_of(code.file),
                    !owner.has_users_lines && as_users_line == 0};
  return {owner, Session::instance().extend_stack(key.inner, frame)};
}

// For code that cannot be freed meanwhile, such as what the calling thread is running.
inline CodeName name_of(const PyCodeObject* code) {
  return {to_utf8(code->co_filename), to_utf8(code->co_name), code->co_firstlineno};
}

inline Site describe_site(const SiteKey& key, PyCodeObject* code) {
  return describe_site(key, name_of(code), [code](int offset) { return PyCode_Addr2Line(code, offset); });
}

struct Caller {
  const void* frame = nullptr;  // of the user's line, or null if there is none; good only for comparing
  StackId stack = 0;
};

// `Frames` has `caller_of(frame)`, and `site_of(frame, offset, inner)`, which caches describe_site.
template <class Frames>
[[gnu::noinline]] StackId stack_of_package_lines(Frames& frames, RunningFrame frame, int depth) {
  StackId stack = 0;
  for (; frame.handle != nullptr && depth > 0; frame = frames.caller_of(frame)) {
    const Site site = frames.site_of(frame, frame.offset + SiteKey::kAsUsersLine, stack);
    if (site.owner.origin == CodeOwner::kLauncher) break;
    if (site.stack == 0) continue;
    stack = site.stack;
    --depth;
  }
  return stack;
}

// Keeps at most `depth` of the user's lines. With none, it keeps the nearest outside the array libraries.
template <class Frames>
[[gnu::always_inline]] inline Caller walk_frames(Frames& frames, RunningFrame frame, int depth) {
  Caller caller;
  RunningFrame in_package{};
  for (; frame.handle != nullptr && depth > 0; frame = frames.caller_of(frame)) {
    if (caller.stack != 0) {
      // One entry for each function, not for each path through it, keeps a deep library's cache small.
      const CodeOwner owner = frames.site_of(frame, SiteKey::kAnywhere, 0).owner;
      if (owner.origin == CodeOwner::kLauncher) break;
      if (!owner.has_users_lines) continue;
    }
    const Site site = frames.site_of(frame, frame.offset, caller.stack);
    if (site.owner.has_users_lines) {
      if (site.stack == 0) return caller;
      caller = {caller.frame != nullptr ? caller.frame : frame.handle, site.stack};
      if (--depth == 0) return caller;
    } else if (site.owner.origin == CodeOwner::kLauncher) {
      break;
    } else if (site.stack != 0) {
      caller.stack = site.stack;
      in_package = frame;
    }
  }
  if (caller.frame == nullptr && in_package.handle != nullptr)
    caller.stack = stack_of_package_lines(frames, in_package, depth);
  return caller;
}

}  // namespace opprof::python
