// What the sampler looks at. Both are passed in, so that tests can script them.
#pragma once

#include <optional>
#include <vector>

#include "core/scope_times.h"
#include "sampler/sample.h"

namespace opprof::sampler {

// Another thread's place in the program, at one moment.
struct Place {
  StackId stack = 0;
  Kind kind = Kind::kPython;  // or kImport, kGc or kProfiler
  uint64_t instruction = 0;   // the same for as long as one instruction runs
  ScopeTimes::Tasks tasks{};
};

// It is read while it runs, without stopping it and without its lock.
class Interpreter {
 public:
  virtual ~Interpreter() = default;

  // The system's ids. The other two may be asked about these until the next call.
  virtual std::vector<int64_t> list_threads() = 0;
  // Nothing if the thread's frames changed too fast to be read.
  virtual std::optional<Place> place_of(int64_t os_id, int stack_depth) = 0;
  virtual uint64_t instruction_of(int64_t os_id) = 0;
};

// The members mean what those of platform/sampling.h do.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual std::optional<int64_t> cpu_ns_of(int64_t os_id) = 0;
  virtual int64_t queued_ns_of(int64_t os_id) = 0;
  virtual std::optional<bool> is_waiting(int64_t os_id) = 0;
  // Gives up the CPU for some microseconds, since the sampler may have taken it from the thread it looks at.
  virtual void nap() = 0;
};

}  // namespace opprof::sampler
