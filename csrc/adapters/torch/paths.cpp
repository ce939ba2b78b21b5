#include "paths.h"

#include <pthread.h>

#include <map>
#include <mutex>
#include <tuple>

namespace opprof::pytorch {
namespace {

// A program that names each range after its step must not grow the tables without end.
constexpr size_t kMostPaths = 65'536;
constexpr size_t kMostSteps = 256;

std::mutex paths_mutex;

// `outer` itself if there is no room for more.
const Path* intern_path(const Path* outer, const char* name, const Layer* layer) {
  static auto& paths = []() -> auto& {
    pthread_atfork([] { paths_mutex.lock(); }, [] { paths_mutex.unlock(); }, [] { paths_mutex.unlock(); });
    // Two models may have layers of different classes under one name.
    return *new std::map<std::tuple<opprof_subscope, const Path*, const Layer*>, Path>;
  }();
  const size_t depth = outer != nullptr ? outer->depth : 0;
  if (depth >= kMostSteps) return outer;
  const opprof_subscope subscope = opprof_define_subscope(outer != nullptr ? outer->subscope : 0, name);
  if (subscope != 0) {
    const std::scoped_lock lock(paths_mutex);
    const auto [place, is_new] = paths.try_emplace({subscope, outer, layer});
    Path& path = place->second;
    if (!is_new) return &path;
    path.subscope = subscope;
    path.outer = outer;
    path.layer = layer != nullptr || outer == nullptr ? layer : outer->layer;
    path.is_layer = layer != nullptr;
    path.depth = depth + 1;
    path.name = name;
    return &path;
  }
  opprof_note("There were too many different PyTorch scopes. The later ones count as the scope around them.");
  return outer;
}

}  // namespace

Range::Range(const char* text, size_t layers)
    : name(text),
      hash(std::hash<std::string>()(name)),
      layers_outside(layers),
      is_optimizer(name.starts_with("Optimizer.step#") || name.starts_with("Optimizer.zero_grad#")) {}

void Paths::open(std::shared_ptr<Range> range) {
  drop_ended_ranges();
  ranges_.push_back(std::move(range));
}

void Paths::drop_ended_ranges() {
  std::erase_if(ranges_, [](const auto& range) { return range->has_ended.load(std::memory_order_relaxed); });
}

uint64_t Paths::hash_of_open_ranges() {
  drop_ended_ranges();
  uint64_t hash = 0;
  for (const auto& range : ranges_) hash = mix(hash, range->hash + range->layers_outside);
  return hash;
}

Position Paths::position(Layers layers) {
  if (layers.count == 0 && ranges_.empty()) return {};
  drop_ended_ranges();
  Position position{.model = layers.count > 0 ? layers.items[0] : nullptr,
                    .ranges = static_cast<uint32_t>(ranges_.size()),
                    .layers = static_cast<uint32_t>(layers.count)};
  auto range = ranges_.begin();
  for (size_t layer = 0;; ++layer) {
    const bool is_last = layer == layers.count;
    for (; range != ranges_.end() && (is_last || (*range)->layers_outside <= layer); ++range) {
      position.path = extend(position.path, (*range)->hash, (*range)->name.c_str());
      position.is_in_optimizer = position.is_in_optimizer || (*range)->is_optimizer;
    }
    if (layer == 0 && position.path != nullptr)
      position.outer_steps = static_cast<uint16_t>(position.path->depth);
    if (is_last) return position;
    position.path = extend(position.path, layers.items[layer]);
    // An optimiser's closure runs the model.
    position.is_in_optimizer = false;
  }
}

const Path* Paths::graft(const Position& now, const Path* forward, size_t outer_steps) {
  const Path* base = now.path;
  while (base != nullptr && base->depth > now.outer_steps) base = base->outer;
  return append(base, forward, outer_steps);
}

const Path* Paths::append(const Path* base, const Path* path, size_t skipped_steps) {
  if (path == nullptr || path->depth <= skipped_steps) return base;
  return extend(append(base, path->outer, skipped_steps), reinterpret_cast<uintptr_t>(path),
                path->name.c_str(), path->is_layer ? path->layer : nullptr);
}

const Path* Paths::with_layers(const Path* path, Layers layers) {
  for (size_t at = 0; at < layers.count; ++at) path = extend(path, layers.items[at]);
  return path;
}

const Path* Paths::with_later_ranges(const Path* path, size_t ranges) {
  for (size_t at = ranges; at < ranges_.size(); ++at)
    path = extend(path, ranges_[at]->hash, ranges_[at]->name.c_str());
  return path;
}

const Path* Paths::extend(const Path* outer, const Layer* layer) {
  return extend(outer, reinterpret_cast<uintptr_t>(layer), layer->name, layer);
}

const Path* Paths::extend(const Path* outer, uint64_t hash, const char* name, const Layer* layer) {
  if (const auto known = known_.find({outer, hash}); known != known_.end()) return known->second;
  if (known_.size() >= kMostPaths) known_.clear();
  return known_[{outer, hash}] = intern_path(outer, name, layer);
}

}  // namespace opprof::pytorch
