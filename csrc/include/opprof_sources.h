// The counters that say which level of memory a call's data came from, for any library. Arrays and `add` are
// as in opprof_evidence.h.
#pragma once

#include <cstdlib>

#include "opprof_cache.h"

namespace opprof::evidence {

// For each array that a host op reads or writes whole, the reads first.
template <class View, class Add>
void note_source(const View& array, bool is_read, const Add& add) {
  uintptr_t lowest = array.address;
  int64_t span_bytes = array.item_bytes;
  int64_t stored_bytes = array.item_bytes;
  for (int axis = 0; axis < array.rank; ++axis) {
    if (array.strides[axis] == 0) continue;
    const int64_t reach = (array.dims[axis] - 1) * array.strides[axis];
    if (reach < 0) lowest -= static_cast<uintptr_t>(-reach);
    span_bytes += std::abs(reach);
    stored_bytes *= array.dims[axis];
  }
  // Most of what a column of a wide matrix spans is never touched.
  if (stored_bytes < OPPROF_LEAST_TOUCHED_BYTES || span_bytes > stored_bytes + (stored_bytes / 8)) return;
  const opprof_far_bytes far = opprof_touch(reinterpret_cast<const void*>(lowest),  // NOLINT(*-no-int-to-ptr)
                                            span_bytes < stored_bytes ? span_bytes : stored_bytes);
  if (is_read && far.past_l2 > 0) add("past_l2_bytes", far.past_l2);
  if (is_read && far.past_l3 > 0) add("past_l3_bytes", far.past_l3);
}

}  // namespace opprof::evidence
