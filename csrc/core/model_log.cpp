#include "core/model_log.h"

#include "platform/system.h"

namespace opprof {
namespace {

void write_steps(JsonWriter& json, const StepSeries& steps) {
  json.key("steps").array([&] {
    for (const StepSeries::Entry& entry : steps.entries())
      json.value(std::vector{entry.count, entry.wall_ns, entry.data_ns});
  });
}

void write_generation(JsonWriter& json, const ModelFigures::Generation& generation) {
  if (generation.decoded_tokens == 0) return;
  json.key("generation").object([&] {
    json.key("models").value(std::vector(generation.models.begin(), generation.models.end()));
    json.key("prompts").value(generation.prompts);
    json.key("prompt_tokens").value(generation.prompt_tokens);
    json.key("prefill_ns").value(generation.prefill_ns);
    json.key("decoded_tokens").value(generation.decoded_tokens);
    json.key("timed_tokens").value(generation.timed_tokens);
    json.key("decode_ns").value(generation.decode_ns);
  });
}

void write_loaders(JsonWriter& json, const ModelFigures& figures, uint32_t epoch) {
  json.key("loaders").array([&] {
    for (const auto& entry : figures.loaders) {
      json.object([&] {
        Session::instance().saved_stack(entry.first.first, epoch).write(json);
        json.key("has_workers").value(entry.first.second);
        json.key("batches").value(entry.second.batches);
        json.key("wait_ns").value(entry.second.wait_ns);
        json.key("longest_wait_ns").value(entry.second.longest_wait_ns);
        json.key("loop_ns").value(std::max<int64_t>(0, entry.second.ended_ns - entry.second.began_ns));
      });
    }
  });
}

void write_graphs(JsonWriter& json, const ModelFigures& figures, uint32_t epoch) {
  json.key("graphs").array([&] {
    for (const auto& entry : figures.graph_nodes) {
      json.object([&] {
        json.key("model").value(std::get<std::string>(entry.first));
        json.key("is_training").value(std::get<bool>(entry.first));
        Session::instance().saved_stack(std::get<StackId>(entry.first), epoch).write(json);
        json.key("nodes").value(entry.second);
      });
    }
  });
}

void write_specimens(JsonWriter& json, const ModelFigures& figures, uint32_t epoch) {
  json.key("specimens").array([&] {
    for (const auto& of_op : figures.specimens) {
      for (const auto& entry : of_op.second) {
        if (entry.second.arguments.empty()) continue;
        json.object([&] {
          json.key("op").value(of_op.first);
          Session::instance().saved_stack(entry.second.stack, epoch).write(json);
          json.key("calls").value(entry.second.calls);
          json.key("arguments").raw(entry.second.arguments);
        });
      }
    }
  });
}

}  // namespace

void StepSeries::add(int64_t wall_ns, int64_t data_ns, bool continues) {
  const bool is_new = !continues || entries_.empty();
  if (is_new && entries_.size() == kMostEntries && entries_.back().count == steps_in_entry_) {
    for (size_t at = 0; at < kMostEntries; at += 2) {
      const Entry first = entries_[at];
      const Entry second = entries_[at + 1];
      entries_[at / 2] = {first.count + second.count, first.wall_ns + second.wall_ns,
                          first.data_ns + second.data_ns};
    }
    entries_.resize(kMostEntries / 2);
    steps_in_entry_ *= 2;
  }
  if (is_new && (entries_.empty() || entries_.back().count == steps_in_entry_)) entries_.push_back({0, 0, 0});
  entries_.back().count += is_new ? 1 : 0;
  entries_.back().wall_ns += wall_ns;
  entries_.back().data_ns += data_ns;
}

ModelLog& ModelLog::instance() {
  static ModelLog* const log = [] {
    auto* const made = new ModelLog;
    system::lock_during_forks<ModelLog>(made->mutex_);
    Session::instance().add_section("models", [made](Snapshot&) { return made->section(); });
    return made;
  }();
  return *log;
}

// The session is asked for names with no lock held: a fork takes the two locks in either order.
std::string ModelLog::section() {
  std::unique_lock lock(mutex_);
  const uint32_t epoch = epoch_;
  if (epoch != Session::instance().epoch()) return "";
  const ModelFigures figures = figures_;
  lock.unlock();
  JsonWriter json;
  json.array([&] {
    json.object([&] {
      write_steps(json, figures.steps);
      write_generation(json, figures.generation);
      write_loaders(json, figures, epoch);
      write_graphs(json, figures, epoch);
      write_specimens(json, figures, epoch);
    });
  });
  return json.take();
}

}  // namespace opprof
