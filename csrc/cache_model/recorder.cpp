#include "cache_model/recorder.h"

#include <algorithm>

#include "base/flat_map.h"
#include "cache_model/per_thread.h"
#include "cache_model/sampling.h"
#include "cache_model/setup.h"
#include "core/profiler_time.h"

namespace opprof::cache {
namespace {

// A hash of a regular plan's loops and exact addresses.
Digest digest_of(const Plan& plan) {
  Digest digest;
  for (const Walk& walk : plan.walks) {
    digest.add(walk.dims.size(), walk.buffer_steps);
    for (const int64_t length : walk.dims) digest.add(length);
    for (const Lane& lane : walk.lanes) {
      digest.add(lane.address, lane.item_bytes, lane.buffer_item_bytes.value_or(0), lane.is_written);
      for (const int64_t stride : lane.strides) digest.add(stride);
    }
  }
  return digest;
}

class ThreadModel {
 public:
  explicit ThreadModel(Session& session)
      : hierarchy_(geometry_in_force()),
        calls_(session.intern_counter("cache_calls")),
        sampled_calls_(session.intern_counter("cache_sampled_calls")),
        accesses_(session.intern_counter("cache_accesses")),
        misses_{session.intern_counter("cache_tlb_misses")} {
    for (size_t level = 1; level <= hierarchy_.geometry().caches.size(); ++level) {
      misses_.push_back(session.intern_counter("cache_l" + std::to_string(level) + "_misses"));
    }
  }

  void add(const Plan& plan, Record& record) {
    const Estimate found = estimate_of(plan);
    record.add_counter(calls_, 1);
    record.add_counter(accesses_, plan.accesses);
    if (found.is_sampled) record.add_counter(sampled_calls_, 1);
    for (size_t at = 0; at < misses_.size(); ++at) record.add_counter(misses_[at], found.misses.at(at));
  }

 private:
  static constexpr size_t kMostRemembered = 4096;

  // A loop's arrays come back to the same few addresses, so most of its calls need no replay.
  Estimate estimate_of(const Plan& plan) {
    if (!std::all_of(plan.walks.begin(), plan.walks.end(), std::mem_fn(&Walk::is_regular)))
      return estimate(plan, hierarchy_);
    const Digest digest = digest_of(plan);
    if (const Estimate* known = remembered_.find(digest)) return *known;
    if (remembered_.size() >= kMostRemembered) remembered_ = {};
    return remembered_.insert(digest, estimate(plan, hierarchy_));
  }

  Hierarchy hierarchy_;
  FlatMap<Digest, Estimate> remembered_;
  CounterId calls_;
  CounterId sampled_calls_;
  CounterId accesses_;
  std::vector<CounterId> misses_;
};

// With `count` axes of length 1 in place of those from `first` up to `end`.
struct Widened {
  Widened(const Operand& from, int first, int end, int count)
      : dims(from.dims, from.dims + first), strides(from.strides, from.strides + first), operand(from) {
    dims.insert(dims.end(), static_cast<size_t>(count), 1);
    dims.insert(dims.end(), from.dims + end, from.dims + from.rank);
    strides.insert(strides.end(), static_cast<size_t>(count), 0);
    strides.insert(strides.end(), from.strides + end, from.strides + from.rank);
    operand.dims = dims.data();
    operand.strides = strides.data();
    operand.rank = static_cast<int>(dims.size());
  }

  std::vector<int64_t> dims;
  std::vector<int64_t> strides;
  Operand operand;
};

}  // namespace

void record_plan(ThreadState& thread, Record& record, const Plan& plan) {
  const ProfilerTime profiler_time(thread);
  of_this_thread<ThreadModel>(thread.session()).add(plan, record);
}

void record_elementwise(ThreadState& thread, Record& record, const Access* operands, size_t count) {
  const ProfilerTime profiler_time(thread);
  std::vector<Access> reads_first;
  for (const bool written : {false, true}) {
    std::copy_if(operands, operands + count, std::back_inserter(reads_first),
                 [&](const Access& access) { return access.is_written == written; });
  }
  if (std::optional<Walk> walk = Walk::over(reads_first)) {
    walk->order_loops(Precedence::kWritten);
    record_plan(thread, record, Plan(std::move(*walk)));
  } else if (count == 0) {
    record_plan(thread, record, Plan());
  }
}

void record_gather(ThreadState& thread, Record& record, const Operand& source, int axis,
                   const Operand& indices, const Operand& result) {
  const bool are_integers = indices.item_bytes == 1 || indices.item_bytes == 2 || indices.item_bytes == 4 ||
                            indices.item_bytes == 8;
  if (axis < 0 || axis >= source.rank || indices.rank < 0 || !are_integers) return;
  const ProfilerTime profiler_time(thread);
  const Widened spread(indices, indices.rank, indices.rank, source.rank - 1 - axis);
  const Widened place(source, axis, axis + 1, indices.rank);
  std::optional<Walk> walk = Walk::over({{spread.operand, false}, {place.operand, false}, {result, true}});
  if (!walk) return;
  walk->lanes[1].lookups.push_back({0, source.strides[axis], source.dims[axis], true});
  record_plan(thread, record, Plan(std::move(*walk)));
}

}  // namespace opprof::cache
