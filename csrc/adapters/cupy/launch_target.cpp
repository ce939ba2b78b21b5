#include "adapters/cupy/launch_target.h"

#include <vector>

#include "adapters/cupy/abi.h"
#include "adapters/cupy/kept_streams.h"
#include "device/gpu_device.h"

namespace opprof::cupy {
namespace {

using python::Ref;

std::optional<int64_t> number_in(const Ref& object) {
  const int64_t number = object ? PyLong_AsLongLong(object.get()) : -1;
  if (number != -1 || PyErr_Occurred() == nullptr) return number;
  PyErr_Clear();
  return std::nullopt;
}

Queue queue_on(int64_t ordinal, int64_t stream, Session& session) {
  static auto& known = *new std::vector<Queue>;
  const auto index = static_cast<size_t>(ordinal);
  if (index >= known.size() || known[index].device == nullptr) {
    Device& device = gpu::GpuDevice::of(cp.vendor, static_cast<int>(ordinal));
    known.resize(std::max(known.size(), index + 1));
    known[index] = {&device, session.device_id(device), nullptr};
  }
  return {known[index].device, known[index].id, reinterpret_cast<Stream>(stream)};  // NOLINT(*-no-int-to-ptr)
}

std::optional<Queue> queue_of(const arrays::OpCall& call, Work work, Session& session) {
  static PyObject* const ptr = PyUnicode_InternFromString("ptr");
  static PyObject* const device_id = PyUnicode_InternFromString("device_id");
  const Ref current_device(PyObject_CallNoArgs(cp.current_device));
  std::optional<int64_t> ordinal = number_in(current_device);
  if (!ordinal) {
    // The op is about to fail the same way. This finds words for it.
    gpu::Driver::of(cp.vendor);
    return std::nullopt;
  }
  PyObject* const given = call.argument("stream");
  const Ref stream = given != nullptr ? Ref::share(given)
                                      : Ref(PyObject_CallOneArg(cp.current_stream, current_device.get()));
  const std::optional<int64_t> handle =
      number_in(Ref(stream ? PyObject_GetAttr(stream.get(), ptr) : nullptr));
  if (!handle) return std::nullopt;
  if (given != nullptr || work == Work::kTransfer) {
    const DeviceArray* array =
        work == Work::kTransfer ? as_device_array(call.invocation.positional(0)) : nullptr;
    // A default stream belongs to no device.
    const int64_t owner = number_in(Ref(PyObject_GetAttr(stream.get(), device_id))).value_or(-1);
    if (array != nullptr) ordinal = array->data->device;
    if (owner >= 0) ordinal = owner;
  }
  const Queue queue = queue_on(*ordinal, *handle, session);
  if (cp.vendor == gpu::Vendor::kHip) keep_stream(stream.get(), queue, session);
  return queue;
}

}  // namespace

std::optional<LaunchTarget> launch_target_of(const arrays::OpCall& call, Work work, Session& session) {
  std::optional<Queue> queue;
  try {
    queue = queue_of(call, work, session);
    if (queue) return LaunchTarget{*queue, queue->device->is_capturing(queue->stream)};
  } catch (const DeviceError& error) {
    session.note_failure(queue ? queue->device->name() : gpu::Driver::name_of(cp.vendor), error.what());
  }
  return std::nullopt;
}

}  // namespace opprof::cupy
