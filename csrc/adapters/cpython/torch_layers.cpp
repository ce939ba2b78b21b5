#include "adapters/cpython/torch_layers.h"

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "adapters/cpython/callers.h"
#include "adapters/cpython/embedder.h"
#include "adapters/cpython/interpreter.h"
#include "adapters/cpython/ref.h"
#include "adapters/cpython/torch_origins.h"
#include "base/hash.h"
#include "base/single_writer.h"

namespace opprof::python {
namespace {

using Names = std::vector<const pytorch::Layer*>;

SingleWriter<const void*> call_code;
SingleWriter<uint32_t> version;

DeathCounts layer_deaths;

struct SeenLayer {
  Ref watcher;
  Names path;                               // from the outermost layer that it was seen in
  std::set<const PyTypeObject*> strangers;  // kinds of layer that it has called and that no model held
};

// Under the GIL. Never destroyed: Python is gone by then.
struct Registry {
  Ref call;
  std::unordered_map<const void*, SeenLayer> layers;
  std::map<std::pair<std::string, std::string>, pytorch::Layer> names;
  std::set<Names> lists;
};
Registry& registry = *new Registry;  // NOLINT(bugprone-throwing-static-initialization)

PyObject* note_death(PyObject* address, PyObject* /*reference*/) {
  const void* const layer = PyLong_AsVoidPtr(address);
  layer_deaths.add(layer);
  registry.layers.erase(layer);
  Py_RETURN_NONE;
}

bool watch(PyObject* layer) {
  static PyMethodDef on_death{"note_death", note_death, METH_O, nullptr};
  if (registry.layers.count(layer) != 0) return true;
  const Ref address(PyLong_FromVoidPtr(layer));
  const Ref callback(address ? PyCFunction_New(&on_death, address.get()) : nullptr);
  Ref watcher(callback ? PyWeakref_NewRef(layer, callback.get()) : nullptr);
  if (!watcher) return false;
  registry.layers.try_emplace(layer, SeenLayer{std::move(watcher), {}, {}});
  return true;
}

// Such as "h.0", or empty. No Python code runs: `torch.compile` could be waiting to trace it.
std::string name_within(PyObject* ancestor, const PyObject* layer, size_t most_searched) {
  std::deque<std::pair<Ref, std::string>> queue;
  std::unordered_set<const PyObject*> queued;
  for (queue.emplace_back(Ref::share(ancestor), ""); !queue.empty() && most_searched-- > 0;
       queue.pop_front()) {
    const auto& [owner, prefix] = queue.front();
    const Ref attributes(PyObject_GenericGetDict(owner.get(), nullptr));
    if (!attributes) PyErr_Clear();
    PyObject* const children = attributes ? PyDict_GetItemString(attributes.get(), "_modules") : nullptr;
    if (children == nullptr || !PyDict_Check(children)) continue;
    PyObject* name = nullptr;
    PyObject* child = nullptr;
    for (Py_ssize_t at = 0; PyDict_Next(children, &at, &name, &child) != 0;) {
      if (!PyUnicode_Check(name) || !queued.insert(child).second) continue;
      if (child == layer) return prefix + to_utf8(name);
      queue.emplace_back(Ref::share(child), prefix + to_utf8(name) + ".");
    }
  }
  return {};
}

// `layers` is innermost first, and `outer` names those around the one at `at`.
Names names_of(const std::vector<PyObject*>& layers, size_t at, const Names& outer) {
  const Names& earlier = registry.layers[layers[at]].path;
  // A layer that is called by itself, as when it is recomputed, keeps its place in the model.
  if (at + 1 == layers.size() && !earlier.empty()) return earlier;
  std::string name;
  // A layer that `forward` makes is new at each call, and must not cost a search of the whole model each
  // time.
  auto* const strangers = at + 1 < layers.size() ? &registry.layers[layers[at + 1]].strangers : nullptr;
  if (strangers != nullptr && strangers->count(Py_TYPE(layers[at])) != 0) {
    name = name_within(layers[at + 1], layers[at], 1);
  } else {
    for (size_t up = at + 1; up < layers.size() && name.empty(); ++up)
      name = name_within(layers[up], layers[at], SIZE_MAX);
    if (strangers != nullptr && name.empty()) strangers->insert(Py_TYPE(layers[at]));
  }
  const bool is_registered = !name.empty();
  const char* const class_name = Py_TYPE(layers[at])->tp_name;
  const pytorch::Layer* const kept = layer_named(is_registered ? name : class_name, class_name);
  if (is_registered) {
    Names& path = registry.layers[layers[at]].path = outer;
    path.push_back(kept);
  }
  return {kept};
}

class ThreadLayers {
 public:
  pytorch::Layers running() {
    if (is_naming_) return {};
    layers_.clear();
    names_.clear();
    const void* const code = call_code.get();
    for (RunningFrame frame = innermost_own_frame(); frame.handle != nullptr; frame = caller_of(frame)) {
      if (frame.code == code && first_local(frame) != nullptr) layers_.push_back(first_local(frame));
    }
    const uint32_t version_now = version.get();
    if (std::exchange(version_, version_now) != version_now) known_ = {};
    for (size_t at = layers_.size(); at-- > 0;) {
      const Call call{layers_[at], at + 1 < layers_.size() ? layers_[at + 1] : nullptr};
      const uint32_t deaths = layer_deaths.near(call.layer) + layer_deaths.near(call.outer);
      const Names* const* const known = known_.find(call, deaths);
      const Names* const own = known != nullptr ? *known : known_.put(call, deaths, learn(at));
      if (own != nullptr) names_.insert(names_.end(), own->begin(), own->end());
    }
    return {names_.data(), names_.size()};
  }

 private:
  struct Call {
    const void* layer;
    const void* outer;

    uint64_t hash() const {
      return mix(reinterpret_cast<uintptr_t>(layer), reinterpret_cast<uintptr_t>(outer));
    }
    bool operator==(const Call& other) const { return layer == other.layer && outer == other.outer; }
  };

  // PyTorch lets any op take the GIL, as hooks and subclasses do, so no lock that is held here can block its
  // holder.
  [[gnu::noinline]] const Names* learn(size_t at) {
    if (is_finalizing()) return nullptr;
    const PyGILState_STATE state = PyGILState_Ensure();
    is_naming_ = true;
    const Names* names = nullptr;
    try {
      const ErrorSetAside kept(PyErr_Occurred() != nullptr);
      if (watch(layers_[at])) names = &*registry.lists.insert(names_of(layers_, at, names_)).first;
      PyErr_Clear();
    } catch (const std::bad_alloc&) {
      names = nullptr;
    }
    is_naming_ = false;
    PyGILState_Release(state);
    return names;
  }

  std::vector<PyObject*> layers_;
  Names names_;
  DeathCheckedCache<Call, const Names*, 65'536> known_;
  uint32_t version_ = 0;
  bool is_naming_ = false;  // which may run a finalizer, and so an op
};

}  // namespace

void watch_layers(PyObject* call) {
  registry.call = Ref::share(call);
  call_code.set(call);
}

void unwatch_layers() {
  call_code.set(nullptr);
  version.add(1);
  const auto released = std::exchange(registry.layers, {});
}

const pytorch::Layer* layer_named(const std::string& name, const std::string& class_name) {
  const auto [place, is_new] = registry.names.try_emplace({name, class_name});
  if (is_new) place->second = {place->first.first.c_str(), place->first.second.c_str()};
  return &place->second;
}

pytorch::Frames running_frames(const void* known) {
  const RunningFrame innermost = innermost_own_frame();
  if (innermost.handle == known) return {known, 0};
  const uint64_t frames = hash_of_frames(innermost, call_code.get(), [](const void* layer) {
    // Until a layer has died, the table need not be read.
    const uint64_t deaths = layer_deaths.total() != 0 ? layer_deaths.near(layer) : 0;
    return reinterpret_cast<uintptr_t>(layer) + (deaths << 44U);
  });
  // Each of these only grows.
  const uint64_t versions =
      uint64_t{version.get()} + code_deaths.total() + code_owners_version() + origins_version();
  return {innermost.handle, mix(frames, versions)};
}

pytorch::Layers running_layers() {
  thread_local ThreadLayers layers;
  return layers.running();
}

}  // namespace opprof::python
