/* How opprof's own PyTorch module records a call that it has seen before, without describing it again.
   Unlike opprof.h, this header may change with every release. */
#ifndef OPPROF_REPEATS_H
#define OPPROF_REPEATS_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): it is C. */
#include <stdbool.h>

#include "opprof.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a call's record depends on, apart from the call itself and its line. */
typedef struct {
  void* thread;   /* for opprof_begin_repeat; null if no call can be repeated now */
  uint64_t table; /* names the thread's records */
  uint32_t epoch; /* 0 while nothing is recorded */
  uint32_t scope;
  uint32_t wants; /* as opprof_wants gives it */
  uint32_t stack_depth;
} opprof_surroundings;

void opprof_look_around(opprof_surroundings* found);

/* The scope that a call with this subscope is recorded under. */
uint32_t opprof_scope_below(uint32_t scope, opprof_subscope subscope);

/* A call's record and figures. It is good on its own thread, in the same surroundings. */
typedef struct {
  void* record; /* null if the call cannot be repeated */
  uint64_t description[11];
} opprof_known_call;

typedef enum {
  OPPROF_SHAPE_PLAIN,
  OPPROF_SHAPE_MNK,
  OPPROF_SHAPE_CONVOLUTION,
  OPPROF_SHAPE_ATTENTION
} opprof_shape_kind;

/* What opprof_work has no field for. */
typedef struct opprof_details {
  opprof_shape_kind shape_kind;
  bool waited_for_gil;
  opprof_known_call known; /* a result */
} opprof_details;

/* As opprof_end, for a call of this thread from opprof_open_call. */
void opprof_end_in_detail(opprof_call* call, const opprof_work* work, opprof_details* details);

/* Room for a repeated call that is under way. It must not move. */
typedef struct {
  uint64_t state[32];
} opprof_repeat;

typedef enum { OPPROF_RETURNED, OPPROF_RAISED, OPPROF_DROPPED } opprof_outcome;

/* In this order. Stopping may be left out for a call that is dropped. */
void opprof_begin_repeat(opprof_repeat* repeat, void* thread, const opprof_known_call* known, bool may_relay);
void opprof_stop_repeat(opprof_repeat* repeat);
void opprof_end_repeat(opprof_repeat* repeat, opprof_outcome outcome, bool waited_for_gil,
                       const opprof_count* counts, size_t count_size);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
