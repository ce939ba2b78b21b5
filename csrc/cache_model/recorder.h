// Models a call on the host that has its record, and adds the counts to it. A call that gets none of these
// is shown as not modelled. Each counts its own time as the profiler's, and may throw std::bad_alloc.
#pragma once

#include "cache_model/walk.h"
#include "core/session.h"

namespace opprof::cache {

// An elementwise op, a copy or a reduction, with its loops in ATen's order. Operands broadcast from their
// last axis; a reduction's result has length 1 on the axes that it loses. With no operands, it is a view.
void record_elementwise(ThreadState& thread, Record& record, const Access* operands, size_t count);

// As `index_select` or `take`: the result has the axes of `indices` in place of `axis`.
// The indices are signed integers, and are read.
void record_gather(ThreadState& thread, Record& record, const Operand& source, int axis,
                   const Operand& indices, const Operand& result);

// For an adapter that knows its library's loops.
void record_plan(ThreadState& thread, Record& record, const Plan& plan);

}  // namespace opprof::cache
