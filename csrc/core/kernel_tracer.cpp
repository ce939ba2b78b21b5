#include "core/kernel_tracer.h"

#include "core/session.h"

namespace opprof {
namespace {

KernelTracer* installed_tracer = nullptr;  // set while the library is loaded

}  // namespace

KernelTracer* KernelTracer::of(const Session& session) {
  return &session == Session::instance_if_made() ? installed_tracer : nullptr;
}

void KernelTracer::install(KernelTracer& tracer) { installed_tracer = &tracer; }

}  // namespace opprof
