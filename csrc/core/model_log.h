// What a model did as a whole: its training steps, batches, tokens and graphs. It is the file's section
// "models".
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "core/session.h"

namespace opprof {

// Each step in order, until there are too many. Neighbours then share an entry.
class StepSeries {
 public:
  static constexpr size_t kMostEntries = 2048;

  struct Entry {
    int64_t count;
    int64_t wall_ns;
    int64_t data_ns;
  };

  // With `continues`, the time belongs to the last step.
  void add(int64_t wall_ns, int64_t data_ns, bool continues);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  int64_t steps_in_entry_ = 1;
};

struct ModelFigures {
  // Of loaders, of graphs, and of each op's specimens.
  static constexpr size_t kMostEntries = 128;

  struct Loader {
    int64_t batches = 0;
    int64_t wait_ns = 0;
    int64_t longest_wait_ns = 0;
    int64_t began_ns = 0;
    int64_t ended_ns = 0;
  };

  struct Generation {
    std::set<std::string> models;
    int64_t prompts = 0;
    int64_t prompt_tokens = 0;
    int64_t prefill_ns = 0;
    int64_t decoded_tokens = 0;
    int64_t timed_tokens = 0;
    int64_t decode_ns = 0;
  };

  struct Specimen {
    StackId stack = 0;
    int64_t calls = 0;
    std::string arguments;
  };

  StepSeries steps;
  std::map<std::pair<StackId, bool>, Loader> loaders;  // by line, and whether it has workers
  Generation generation;
  std::map<std::tuple<std::string, bool, StackId>, int64_t> graph_nodes;  // by model, training mode and line
  std::map<std::string, std::map<uint64_t, Specimen>, std::less<>> specimens;
};

// Any thread may call any member. It starts afresh with the session.
class ModelLog {
 public:
  static ModelLog& instance();

  template <class Change>
  auto update(const Change& change) {
    const std::scoped_lock lock(mutex_);
    if (const uint32_t epoch = Session::instance().epoch(); std::exchange(epoch_, epoch) != epoch)
      figures_ = {};
    return change(figures_);
  }

 private:
  std::string section();

  std::mutex mutex_;
  uint32_t epoch_ = 0;
  ModelFigures figures_;
};

}  // namespace opprof
