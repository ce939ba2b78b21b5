// Times a device's work by its driver's own records of kernels, in place of events. csrc/activity/ has the
// tracer for CUDA.
#pragma once

#include <memory>

#include "core/records/key.h"
#include "device/device.h"

namespace opprof {

class Session;

// The kernels, copies and memsets that one run of a call launches.
class TracedRun {
 public:
  virtual ~TracedRun() = default;

  // Stands in for the device in this run's `Stamps`. A span's time is the sum of the work launched in it.
  virtual Device& timer() = 0;

  // Lists the work under the record with this key. `thread` is the id of the thread that has the record.
  virtual void attribute(const Key& key, int thread) = 0;
};

class KernelTracer {
 public:
  // Null unless `session` is the process's own.
  static KernelTracer* of(const Session& session);
  static void install(KernelTracer& tracer);

  virtual ~KernelTracer() = default;

  // Null if events must time the run. Its first span must be the next that this thread begins.
  virtual std::shared_ptr<TracedRun> trace_run(Device& device, bool is_own_run) = 0;

  // Whether all of the device's work is being given rows, inside ops and outside them.
  virtual bool is_tracing(const Device& device) const = 0;

  // The session calls these with no lock held.
  virtual void after_start() = 0;
  virtual void after_stop() = 0;
  virtual void after_pause() = 0;
};

}  // namespace opprof
