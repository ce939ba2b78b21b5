// What is worked out once for a graph, and used again while the program builds the same one.
#pragma once

#include <memory>

#include "adapters/ggml/rows.h"

namespace opprof::ggml {

class Plan {
 public:
  // One of the calling thread's recent plans if the graph matches it, or else a new one.
  static std::shared_ptr<Plan> of(const Library& ggml, Nodes nodes, const Configuration& configuration);

  Plan(const Library& ggml, Nodes nodes, const Configuration& configuration);

  bool is_computed(size_t index) const { return entries_[index].is_computed; }
  bool may_fuse_with_next(size_t index) const { return entries_[index].may_fuse_with_next; }
  bool cost_depends_on_data(size_t index) const { return entries_[index].cost_depends_on_data; }
  size_t computed_count() const { return computed_count_; }

  // `nodes` are those of the run that is under way.
  const Row& row(Nodes nodes, size_t index, bool is_fused, const char* backend);

 private:
  struct Entry {
    bool is_computed;
    bool may_fuse_with_next;
    bool cost_depends_on_data;
    std::unique_ptr<Row> alone;
    std::unique_ptr<Row> fused;
  };

  const Library& ggml_;
  Configuration configuration_;
  std::vector<ModelPart> parts_;
  std::vector<Entry> entries_;
  size_t computed_count_ = 0;
};

}  // namespace opprof::ggml
