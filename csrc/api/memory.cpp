// Reporting memory through the C API.
#include "api/api_thread.h"
#include "memory/log.h"

using namespace opprof;
using namespace opprof::api;

void opprof_allocated(const void* address, int64_t bytes, opprof_device device, opprof_op op,
                      opprof_source source) {
  if (session_if_recording() == nullptr || bytes < 0) return;
  guarded([&] {
    const std::optional<Queue> queue = queue_of(device, nullptr);
    if (!queue || !MemoryLog::instance().is_wanted()) return;
    const StackId stack = source != 0 ? ApiThread::current().stack_of(source) : opprof_here().stack;
    MemoryLog::instance().allocated({address, bytes, op, stack, queue->id});
  });
}

void opprof_freed(const void* address, opprof_device device) {
  Session* const session = Session::instance_if_made();
  if (session == nullptr || session->is_stopped() || device > UINT8_MAX) return;
  guarded([&] { MemoryLog::instance().freed(address, static_cast<DeviceId>(device)); });
}

void opprof_place_tensor(const opprof_tensor* tensor) {
  if (session_if_recording() == nullptr || tensor == nullptr || tensor->offset < 0 || tensor->bytes < 0)
    return;
  guarded([&] {
    if (!MemoryLog::instance().is_wanted()) return;
    const std::string name = text_of(tensor->name);
    const std::string buffer_name = text_of(tensor->buffer_name);
    MemoryLog::instance().place({name, tensor->buffer_id, buffer_name, tensor->buffer_bytes, tensor->offset,
                                 tensor->bytes, tensor->is_view != 0});
  });
}
