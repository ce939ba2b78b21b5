/* What an adapter may ask about a GPU, besides timing its ops there. */
#ifndef OPPROF_GPU_H
#define OPPROF_GPU_H

/* NOLINTBEGIN(modernize-*): it is C. */
#include "opprof.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the process has a context on the GPU. Timing a call there makes one, which takes device memory. */
OPPROF_EXPORT int opprof_gpu_is_in_use(int vendor, int ordinal);

/* As opprof_spare_bytes: half of the GPU's free memory, or OPPROF_UNKNOWN. */
OPPROF_EXPORT int64_t opprof_gpu_spare_bytes(opprof_device gpu);

/* The process queues GPU work that waits for other processes. From now on `sync` waits only for an op's own
 * stream: waiting for a receive whose send has yet to be queued would never end. */
OPPROF_EXPORT void opprof_expect_collectives(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
