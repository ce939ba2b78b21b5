#include "adapters/cpython/torch_origins.h"

#include <map>
#include <mutex>

#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/ref.h"
#include "adapters/cpython/stack_walk.h"
#include "adapters/cpython/torch_layers.h"
#include "base/single_writer.h"
#include "opprof.h"
#include "platform/system.h"

namespace opprof::python {
namespace {

struct GeneratedModule {
  Ref globals;  // held, so that no other module's can have their address
  std::map<int, const pytorch::Origin*> lines;
};

// Ops read it without the GIL. Never destroyed: Python is gone by then.
struct Origins {
  Origins() { system::lock_during_forks<Origins>(mutex); }

  std::mutex mutex;
  std::map<const void*, GeneratedModule> modules;
  std::map<std::pair<opprof_source, std::vector<const pytorch::Layer*>>, pytorch::Origin> distinct;
};

Origins& origins() {
  static auto& all = *new Origins;
  return all;
}

SingleWriter<uint32_t> origins_set;

}  // namespace

void set_origin(PyObject* globals, int line, const std::optional<SourceLine>& source,
                const LayerNames& layers) {
  const opprof_source id = source ? opprof_define_source(std::get<0>(*source).c_str(), std::get<1>(*source),
                                                         std::get<2>(*source).c_str())
                                  : 0;
  std::vector<const pytorch::Layer*> path;
  path.reserve(layers.size());
  for (const auto& [name, class_name] : layers) path.push_back(layer_named(name, class_name));
  const std::scoped_lock lock(origins().mutex);
  const auto [place, is_new] = origins().distinct.try_emplace({id, std::move(path)});
  if (is_new) place->second = {id, {place->first.second.data(), layers.size()}};
  GeneratedModule& generated = origins().modules[globals];
  if (!generated.globals) generated.globals = Ref::share(globals);
  generated.lines[line] = &place->second;
  origins_set.add(1);
}

void forget_origins() {
  std::unique_lock lock(origins().mutex);
  const auto released = std::exchange(origins().modules, {});
  lock.unlock();
}

const pytorch::Origin* running_origin() {
  if (origins_set.get() == 0) return nullptr;
  const std::scoped_lock lock(origins().mutex);
  for (RunningFrame frame = innermost_own_frame(); frame.handle != nullptr; frame = caller_of(frame)) {
    const auto generated = origins().modules.find(globals_of(frame));
    if (generated == origins().modules.end()) {
      // `torch.ops` and dispatch modes add frames of PyTorch's. A custom op's code has lines of its own.
      if (owner_of(name_of(frame.code)).origin != CodeOwner::kArrayLibrary) break;
      continue;
    }
    const auto found = generated->second.lines.find(PyCode_Addr2Line(frame.code, frame.offset));
    return found != generated->second.lines.end() ? found->second : nullptr;
  }
  return nullptr;
}

uint32_t origins_version() { return origins_set.get(); }

}  // namespace opprof::python
