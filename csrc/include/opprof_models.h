/* What the PyTorch adapter reports of a model as a whole: its steps, its tokens and its tensors' memory.
 * It is no public interface, and changes with the adapter. Any thread may call any function.
 */
#ifndef OPPROF_MODELS_H
#define OPPROF_MODELS_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */
#include "opprof.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The time since the start, less pauses and the calling thread's extra runs. */
OPPROF_EXPORT int64_t opprof_program_ns(void);

/* With `continues`, the time belongs to the step before, as a second optimiser's does. */
OPPROF_EXPORT void opprof_add_step(int64_t wall_ns, int64_t data_ns, int continues);
OPPROF_EXPORT int opprof_is_starter_thread(void);
OPPROF_EXPORT void opprof_add_batch(uint32_t stack, int has_workers, int64_t began_ns, int64_t ended_ns);

/* `model` is the name of the outermost layer. A pass of decoding gives its own tokens, and the tokens and
 * time of the one before it, or zeros. */
OPPROF_EXPORT void opprof_add_prefill(const char* model, int64_t tokens, int64_t wall_ns);
OPPROF_EXPORT void opprof_add_decoding(const char* model, int64_t tokens, int64_t timed_tokens,
                                       int64_t wall_ns);

/* Autograd nodes that a model made. `stack` is that of the model's caller. */
OPPROF_EXPORT void opprof_add_graph_nodes(const char* model, int is_training, uint32_t stack, int64_t nodes);

/* Counts a call whose arguments hash to `key`. If that gives 1, the key is new and there is room for it, so
 * its arguments should be given, as a JSON array. */
OPPROF_EXPORT int opprof_count_specimen(const char* op, uint64_t key);
OPPROF_EXPORT void opprof_add_specimen(const char* op, uint64_t key, uint32_t stack, const char* arguments);

/* What a block of memory is for. Of two uses, the later one in this list wins. */
typedef enum opprof_memory_kind {
  OPPROF_MEMORY_UNKNOWN,
  OPPROF_MEMORY_OTHER,
  OPPROF_MEMORY_ACTIVATION,
  OPPROF_MEMORY_TEMPORARY,
  OPPROF_MEMORY_SAVED,
  OPPROF_MEMORY_OPTIMIZER_STATE,
  OPPROF_MEMORY_GRADIENT,
  OPPROF_MEMORY_PARAMETER
} opprof_memory_kind;

typedef struct opprof_block {
  const void* address;
  int64_t bytes;
  opprof_device device;
  opprof_memory_kind kind;
  opprof_op op;
  opprof_place place; /* none takes opprof_here */
  opprof_subscope subscope;
} opprof_block;

OPPROF_EXPORT void opprof_block_allocated(const opprof_block* block);
/* Tells a use of a block. With `counts_if_unseen`, one whose allocation was not seen is listed apart. */
OPPROF_EXPORT void opprof_block_used(const opprof_block* block, int counts_if_unseen);
/* As opprof_freed. What frees a block tells what held it. */
OPPROF_EXPORT void opprof_block_freed(const void* address, opprof_device device, int in_backward,
                                      int in_optimizer);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
