#include "api/cache.h"

#include "cache_model/recorder.h"

namespace opprof::api {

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
