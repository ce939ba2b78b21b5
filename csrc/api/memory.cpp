// Reporting memory through the C API.
#include "api/api_thread.h"
#include "memory/log.h"
#include "opprof_models.h"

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

void opprof_freed(const void* address, opprof_device device) { opprof_block_freed(address, device, 0, 0); }

static_assert(OPPROF_MEMORY_PARAMETER == static_cast<int>(MemoryKind::kParameter));

void opprof_block_allocated(const opprof_block* block) {
  guarded([&] {
    MemoryLog& log = MemoryLog::instance();
    if (!log.is_wanted()) return;
    const opprof_place place = block->place.epoch == opprof_epoch() ? block->place : opprof_here();
    const ScopeId scope =
        block->subscope != 0 ? ApiThread::current().scope_of(block->subscope, place.scope) : place.scope;
    log.allocated({block->address, block->bytes, block->op, place.stack, static_cast<DeviceId>(block->device),
                   0, scope, static_cast<MemoryKind>(block->kind)});
  });
}

void opprof_block_used(const opprof_block* block, int counts_if_unseen) {
  guarded([&] {
    const bool has_layer = block->subscope != 0 && block->place.epoch == opprof_epoch();
    MemoryLog::instance().used(
        block->address, static_cast<DeviceId>(block->device), static_cast<MemoryKind>(block->kind),
        has_layer ? ApiThread::current().scope_of(block->subscope, block->place.scope) : 0,
        counts_if_unseen != 0 ? block->bytes : 0);
  });
}

void opprof_block_freed(const void* address, opprof_device device, int in_backward, int in_optimizer) {
  Session* const session = Session::instance_if_made();
  if (session == nullptr || session->is_stopped() || device > UINT8_MAX) return;
  const FreedBy outside_backward = in_optimizer != 0 ? FreedBy::kOptimizer : FreedBy::kAny;
  guarded([&] {
    MemoryLog::instance().freed(address, static_cast<DeviceId>(device),
                                in_backward != 0 ? FreedBy::kBackwardPass : outside_backward);
  });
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
