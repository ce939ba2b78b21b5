// What `profiler.scope` and `profiler.op` do. All of it needs the GIL.
#pragma once

#include <Python.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adapters/cpython/region.h"
#include "core/call/call.h"
#include "core/profiler_time.h"

namespace opprof::python {

// One object may be entered many times at once: by recursion, threads or tasks.
class ScopeBlock {
 public:
  explicit ScopeBlock(std::string name) : name_(std::move(name)) {}

  void enter();
  void exit();

 private:
  std::string name_;
  std::vector<std::shared_ptr<Region>> entries_;
};

// Time that is not the program's: ops in it are not recorded, and it is left out of the wall time.
class ProfilerTimeBlock {
 public:
  explicit ProfilerTimeBlock(ProfilerTime::Kind kind = ProfilerTime::Kind::kExtraWork) : kind_(kind) {}

  void enter();
  void exit();

 private:
  ProfilerTime::Kind kind_;
  std::optional<ProfilerTime> profiler_time_;
  std::optional<ProfilerAllocations> allocations_;
  // Not a region: a thread that has once set a context variable pays 5 % more for a tiny NumPy op, for good.
  std::optional<Ownership> hides_ops_;
};

// The import of an array library. The ops that it runs to set itself up are not recorded, and its time is.
class LibraryImportBlock : public ProfilerTimeBlock {
 public:
  LibraryImportBlock() : ProfilerTimeBlock(ProfilerTime::Kind::kImport) {}
};

// The user's own code, timed as an op. With no stated cost it is a relay, and the ops inside it get their own
// rows.
class UserOp {
 public:
  UserOp(std::string name, Cost cost, bool is_repeatable);
  UserOp(const UserOp&) = delete;
  UserOp& operator=(const UserOp&) = delete;
  ~UserOp();

  void enter();
  void exit(bool failed);

  // A `with` block for one call of a decorated function, which it runs again if that is asked for. The call
  // itself is made from Python, so that it takes no more of the C stack than any decorator's does.
  // A new reference, or null with an exception set. `kwargs` is a dict.
  PyObject* block_for_call(PyObject* function, PyObject* args, PyObject* kwargs);

 private:
  class Entry;
  class CallBlock;

  OpId op_id();

  std::string name_;
  OpId op_ = 0;
  Cost cost_;
  bool is_repeatable_;
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace opprof::python
