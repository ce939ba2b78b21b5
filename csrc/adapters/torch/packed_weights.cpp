#include "packed_weights.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <pthread.h>

#include <mutex>

#include "opprof.h"

namespace opprof::pytorch {
namespace {

struct Unpacked {
  c10::weak_intrusive_ptr<c10::ivalue::Object> object;
  std::optional<PackedWeights> weights;
};

std::mutex unpacked_mutex;
std::vector<Unpacked>& unpacked = *new std::vector<Unpacked>;  // never destroyed: PyTorch may go first

c10::IValue ask(const std::string& op, const c10::IValue& packed) {
  std::vector<c10::IValue> stack{packed};
  c10::Dispatcher::singleton().findSchemaOrThrow(op.c_str(), "").callBoxed(stack);
  return stack.front();
}

std::optional<PackedWeights> unpack(const std::string& kind, const c10::IValue& packed) {
  const at::DisableRecordFunctionGuard no_observers;
  // `torch.jit.trace` would put these calls into the program's graph.
  const c10::impl::ExcludeDispatchKeyGuard no_tracer(c10::DispatchKey::Tracer);
  const std::unique_ptr<opprof_call, void (*)(opprof_call*)> aside(
      opprof_open_call(OPPROF_ASIDE, 0, nullptr), [](opprof_call* call) { opprof_end(call, nullptr); });
  try {
    return PackedWeights{ask(kind + "_unpack", packed).toTensor().sizes().vec(),
                         ask(kind + "_stride", packed).toIntVector()};
  } catch (const c10::Error&) {
    // An engine may drop the weights once it has packed them.
    return std::nullopt;
  }
}

}  // namespace

std::optional<PackedWeights> packed_weights_of(const c10::IValue& value) {
  const c10::intrusive_ptr<c10::ivalue::Object> object = value.toObject();
  const std::string name = object->name();
  const bool is_3d = name.ends_with(".Conv3dPackedParamsBase");
  if (!is_3d && !name.ends_with(".Conv2dPackedParamsBase")) return std::nullopt;
  [[maybe_unused]] static const int guards_forks = pthread_atfork(
      [] { unpacked_mutex.lock(); }, [] { unpacked_mutex.unlock(); }, [] { unpacked_mutex.unlock(); });
  const std::scoped_lock lock(unpacked_mutex);
  std::erase_if(unpacked, [](const Unpacked& known) { return known.object.expired(); });
  for (const Unpacked& known : unpacked) {
    if (known.object._unsafe_get_target() == object.get()) return known.weights;
  }
  unpacked.push_back({c10::weak_intrusive_ptr<c10::ivalue::Object>(object),
                      unpack(is_3d ? "quantized::conv3d" : "quantized::conv2d", value)});
  return unpacked.back().weights;
}

void forget_packed_weights() {
  const std::scoped_lock lock(unpacked_mutex);
  unpacked.clear();
}

}  // namespace opprof::pytorch
