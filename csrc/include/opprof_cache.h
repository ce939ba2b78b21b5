/* What an op tells of its use of the caches.

   Its loops are for the cache model. Under OPPROF_WANTS_CACHE, point `loops` of a host op's opprof_work at
   one of these. An op without is shown as not modelled. docs/reference/cache.md describes the model. */
#ifndef OPPROF_CACHE_H
#define OPPROF_CACHE_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): it is C. */
#include <stddef.h>
#include <stdint.h>

typedef struct opprof_operand {
  const void* address;    /* only that of indices is read */
  const int64_t* dims;    /* outermost first */
  const int64_t* strides; /* in bytes */
  int32_t rank;           /* at most 64 */
  int32_t item_bytes;
  int is_written;
} opprof_operand;

enum {
  /* Also a copy or a reduction. At most 16 operands, which broadcast from their last axis. A reduction's
     result has length 1 on the axes that it loses. The shortest stride is walked innermost, as the first
     output that can tell has it. With no operands, the op is a view. */
  OPPROF_LOOPS_ELEMENTWISE = 0,
  /* The operands are a source, signed indices along its `axis`, and the result, which is filled in order. */
  OPPROF_LOOPS_GATHER = 1
};

typedef struct opprof_loops {
  int kind;
  int axis;
  const opprof_operand* operands;
  size_t operand_count;
} opprof_loops;

enum { OPPROF_LEAST_TOUCHED_BYTES = 4096 };

typedef struct opprof_far_bytes {
  int64_t past_l2;
  int64_t past_l3;
} opprof_far_bytes;

/* Call it for each block of OPPROF_LEAST_TOUCHED_BYTES or more that a host op reads or writes whole. It gives
   the bytes that this thread's other ops have pushed out of each cache since. Add those of the reads to the
   counters past_l2_bytes and past_l3_bytes, and the op is held against the level that they came from. */
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) opprof_far_bytes opprof_touch(const void* address, int64_t bytes);
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
