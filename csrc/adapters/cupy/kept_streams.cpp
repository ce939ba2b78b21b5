#include "adapters/cupy/kept_streams.h"

#include <unordered_map>
#include <vector>

#include "adapters/cpython/ref.h"
#include "device/gpu_device.h"

namespace opprof::cupy {

void keep_stream(PyObject* object, const Queue& queue, const Session& session) {
  static auto& kept = *new std::unordered_map<PyObject*, Queue>;
  if (queue.stream == nullptr || !kept.emplace(object, queue).second) return;
  Py_INCREF(object);
  if (!session.may_synchronize() || queue.device->is_capturing(queue.stream)) return;
  // Freeing one runs Python code, which may let another thread in here.
  std::vector<python::Ref> dropped;
  for (auto other = kept.begin(); other != kept.end();) {
    auto& device = static_cast<gpu::GpuDevice&>(*other->second.device);
    const bool is_done = Py_REFCNT(other->first) == 1 && device.forget_if_idle(other->second.stream);
    if (is_done) dropped.emplace_back(other->first);
    other = is_done ? kept.erase(other) : std::next(other);
  }
}

}  // namespace opprof::cupy
