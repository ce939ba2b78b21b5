// What the PyTorch adapter reports of a model as a whole.
#include "api/api_thread.h"
#include "core/model_log.h"
#include "opprof_models.h"

using namespace opprof;
using namespace opprof::api;

namespace {

template <class Change>
void update_figures(const Change& change) {
  if (session_if_recording() != nullptr) guarded([&] { ModelLog::instance().update(change); });
}

// Null if the key is new and there is no room for it.
template <class Map>
typename Map::mapped_type* entry_of(Map& map, const typename Map::key_type& key) {
  return map.size() < ModelFigures::kMostEntries || map.count(key) != 0 ? &map[key] : nullptr;
}

void note_generating(ModelFigures::Generation& generation, const char* model) {
  if (generation.models.size() < ModelFigures::kMostEntries) generation.models.insert(text_of(model));
}

}  // namespace

int64_t opprof_program_ns() {
  return guarded([] {
    Session& session = Session::instance();
    const ThreadState& thread = ApiThread::current().state();
    return session.recorded_ns() - (thread.epoch() == session.epoch() ? thread.extra_ns() : 0);
  });
}

void opprof_add_step(int64_t wall_ns, int64_t data_ns, int continues) {
  update_figures([&](ModelFigures& figures) {
    figures.steps.add(std::max<int64_t>(wall_ns, 0), std::max<int64_t>(data_ns, 0), continues != 0);
  });
}

int opprof_is_starter_thread() {
  return guarded([] { return Session::instance().was_started_by(ApiThread::current().state()) ? 1 : 0; });
}

void opprof_add_batch(uint32_t stack, int has_workers, int64_t began_ns, int64_t ended_ns) {
  update_figures([&](ModelFigures& figures) {
    ModelFigures::Loader* const loader = entry_of(figures.loaders, {stack, has_workers != 0});
    if (loader == nullptr) return;
    const int64_t wait_ns = std::max<int64_t>(ended_ns - began_ns, 0);
    if (loader->batches++ == 0) loader->began_ns = began_ns;
    loader->ended_ns = ended_ns;
    loader->wait_ns += wait_ns;
    loader->longest_wait_ns = std::max(loader->longest_wait_ns, wait_ns);
  });
}

void opprof_add_prefill(const char* model, int64_t tokens, int64_t wall_ns) {
  update_figures([&](ModelFigures& figures) {
    note_generating(figures.generation, model);
    figures.generation.prompts += 1;
    figures.generation.prompt_tokens += tokens;
    figures.generation.prefill_ns += std::max<int64_t>(wall_ns, 0);
  });
}

void opprof_add_decoding(const char* model, int64_t tokens, int64_t timed_tokens, int64_t wall_ns) {
  update_figures([&](ModelFigures& figures) {
    note_generating(figures.generation, model);
    figures.generation.decoded_tokens += tokens;
    figures.generation.timed_tokens += timed_tokens;
    figures.generation.decode_ns += std::max<int64_t>(wall_ns, 0);
  });
}

void opprof_add_graph_nodes(const char* model, int is_training, uint32_t stack, int64_t nodes) {
  update_figures([&](ModelFigures& figures) {
    if (int64_t* const sum = entry_of(figures.graph_nodes, {text_of(model), is_training != 0, stack}))
      *sum += nodes;
  });
}

int opprof_count_specimen(const char* op, uint64_t key) {
  bool is_new = false;
  update_figures([&](ModelFigures& figures) {
    auto of_op = figures.specimens.find(std::string_view(op));
    if (of_op == figures.specimens.end()) of_op = figures.specimens.try_emplace(op).first;
    if (ModelFigures::Specimen* const specimen = entry_of(of_op->second, key))
      is_new = specimen->calls++ == 0;
  });
  return is_new ? 1 : 0;
}

void opprof_add_specimen(const char* op, uint64_t key, uint32_t stack, const char* arguments) {
  update_figures([&](ModelFigures& figures) {
    ModelFigures::Specimen* const specimen = entry_of(figures.specimens[op], key);
    if (specimen == nullptr) return;
    specimen->stack = stack;
    specimen->arguments = arguments;
  });
}
