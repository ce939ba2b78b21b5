#include "api/cache.h"

#include "api/boundary.h"
#include "cache_model/per_thread.h"
#include "cache_model/recorder.h"
#include "cache_model/residency.h"
#include "platform/system.h"

namespace opprof::api {
namespace {

cache::Residency::PerLevel outer_cache_sizes() {
  cache::Residency::PerLevel sizes{};
  for (const system::Cache& found : system::data_caches()) {
    if (found.level == 2 || found.level == 3)
      sizes.at(found.level - 2) = static_cast<int64_t>(found.size_bytes);
  }
  return sizes;
}

struct ThreadResidency : cache::Residency {
  explicit ThreadResidency(Session& /*session*/) : Residency(sizes()) {}

  static PerLevel sizes() {
    static const PerLevel found = outer_cache_sizes();
    return found;
  }
};

}  // namespace

void model_cache(ThreadState& thread, Record& record, const opprof_loops& loops) {
  const size_t count = loops.operand_count;
  if (count > cache::kMostLanes || (count > 0 && loops.operands == nullptr)) return;
  std::array<cache::Access, cache::kMostLanes> operands{};
  for (size_t at = 0; at < count; ++at) {
    const opprof_operand& given = loops.operands[at];
    const bool has_axes = given.rank == 0 || (given.dims != nullptr && given.strides != nullptr);
    if (given.rank < 0 || given.rank > kMaxRank || !has_axes) return;
    const auto address = reinterpret_cast<uintptr_t>(given.address);
    operands.at(at) = {{address, given.dims, given.strides, given.item_bytes, given.rank, false},
                       given.is_written != 0};
  }
  if (loops.kind == OPPROF_LOOPS_ELEMENTWISE) {
    cache::record_elementwise(thread, record, operands.data(), count);
  } else if (loops.kind == OPPROF_LOOPS_GATHER && count == 3 && operands[1].operand.address != 0) {
    cache::record_gather(thread, record, operands[0].operand, loops.axis, operands[1].operand,
                         operands[2].operand);
  }
}

}  // namespace opprof::api

opprof_far_bytes opprof_touch(const void* address, int64_t bytes) {
  using namespace opprof;
  Session* const session = api::session_if_recording();
  if (session == nullptr || bytes < OPPROF_LEAST_TOUCHED_BYTES) return {};
  return api::guarded([&] {
    auto& residency = cache::of_this_thread<api::ThreadResidency>(*session);
    const auto [past_l2, past_l3] = residency.touch(reinterpret_cast<uintptr_t>(address), bytes);
    return opprof_far_bytes{past_l2, past_l3};
  });
}
