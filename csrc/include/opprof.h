/* opprof's C API: time an engine's ops into the same profile as NumPy's and PyTorch's.
 *
 * Any thread may call any function. None throws, and none but those that say so can fail: a call that cannot
 * be recorded is left out. Texts are UTF-8, and are copied. A later version only adds functions, constants,
 * and fields at the ends of the structs that carry a `size`. docs/reference/c-api.md is the guide.
 */
#ifndef OPPROF_H
#define OPPROF_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPPROF_API_VERSION 2
#define OPPROF_EXPORT __attribute__((visibility("default")))
#define OPPROF_UNKNOWN (-1)

/* The library's OPPROF_API_VERSION. It serves programs built against that version or an earlier one. */
OPPROF_EXPORT int opprof_api_version(void);

/* The session
 * ------------------------------------------------------------------------------------------------ */

/* Reads the PROFILER_* variables, once. With PROFILER_ENABLE it starts, and reports or saves at exit. The
 * first opprof_define_op, opprof_set_flag or opprof_start does it too. Once Python has loaded opprof it does
 * nothing. */
OPPROF_EXPORT void opprof_init(void);

/* Sets a flag from text, as its variable would. Gives NULL, or a message that lasts until the thread's next.
 */
OPPROF_EXPORT const char* opprof_set_flag(const char* name, const char* value);

OPPROF_EXPORT void opprof_start(void); /* clears the records */
OPPROF_EXPORT void opprof_stop(void);
OPPROF_EXPORT void opprof_pause(void);
OPPROF_EXPORT void opprof_resume(void);
OPPROF_EXPORT int opprof_is_recording(void);

/* Counts starts, so that what is cached for one session can be dropped at the next. */
OPPROF_EXPORT uint32_t opprof_epoch(void);

enum {
  OPPROF_WANTS_EXTRA_RUNS = 1,
  OPPROF_WANTS_SHAPE = 2,
  OPPROF_WANTS_CACHE = 4,
  OPPROF_WANTS_MEMORY = 8,
  OPPROF_WANTS_TIMELINE = 16,
  OPPROF_WANTS_SYNC = 32
};
/* What the flags in force ask for, so that an engine can skip the rest. */
OPPROF_EXPORT unsigned opprof_wants(void);

/* Writes the JSON profile so far. %p and %r are as in the `output` flag, and NULL takes that flag's file, if
 * there is one. Gives NULL, or a message as above. */
OPPROF_EXPORT const char* opprof_save(const char* path);

/* A sentence for this session's report. A repeated one is kept once. */
OPPROF_EXPORT void opprof_note(const char* text);

/* The session's clock. */
OPPROF_EXPORT int64_t opprof_now_ns(void);

/* Host memory that can be taken for scratch without putting the program at risk, or OPPROF_UNKNOWN. */
OPPROF_EXPORT int64_t opprof_spare_bytes(void);

/* Names
 * -------------------------------------------------------------------------------------------------------
 * Defining one takes a lock, so keep what it gives: it holds for the life of the process. The same texts give
 * the same number. 0 stands for none, and is also given when there is no room for more. */

typedef uint32_t opprof_op;
typedef uint16_t opprof_dtype;
typedef uint32_t opprof_labels;
typedef uint32_t opprof_counter;
typedef uint32_t opprof_source;
typedef uint32_t opprof_subscope;
typedef uint32_t opprof_device; /* 0 is the host */

/* `library` names the engine. Without one, and from opprof_define_op, it is "engine". Since version 2. */
OPPROF_EXPORT opprof_op opprof_define_library_op(const char* library, const char* name,
                                                 const char* category /* or NULL */);
OPPROF_EXPORT opprof_op opprof_define_op(const char* name, const char* category /* or NULL */);
OPPROF_EXPORT opprof_dtype opprof_define_dtype(const char* name);
OPPROF_EXPORT opprof_counter opprof_define_counter(const char* name);
OPPROF_EXPORT opprof_source opprof_define_source(const char* file, int line, const char* function);
/* `others` and one more label, such as "layer" and "12". The report can group by any label. */
OPPROF_EXPORT opprof_labels opprof_define_labels(opprof_labels others, const char* name, const char* value);
/* A path of scopes that an op adds to those that are open. */
OPPROF_EXPORT opprof_subscope opprof_define_subscope(opprof_subscope outer, const char* name);
/* An accelerator whose times the engine reports with opprof_add_time. */
OPPROF_EXPORT opprof_device opprof_define_device(const char* name);

enum { OPPROF_CUDA, OPPROF_HIP };
/* A GPU that opprof times itself, with events. If its driver fails, this gives 0 and leaves a note. */
OPPROF_EXPORT opprof_device opprof_gpu(int vendor, int ordinal);

/* Scopes and places
 * ------------------------------------------------------------------------------------------ */

/* They nest on the calling thread, and with Python's `profiler.scope`. Each is counted and timed. */
OPPROF_EXPORT void opprof_open_scope(const char* name);
OPPROF_EXPORT void opprof_close_scope(void);

/* Counts and times a subscope of the scopes that are open. It does not change the scope of any op. Spans may
 * close in any order and on any thread. NULL while the profiler is off, which may be closed too.
 * Since version 2. */
typedef struct opprof_span opprof_span;
OPPROF_EXPORT opprof_span* opprof_open_span(opprof_subscope subscope);
OPPROF_EXPORT void opprof_close_span(opprof_span* span);

/* A Python line and a scope, kept to give them to a later op. It is good until the next start. */
typedef struct opprof_place {
  uint32_t epoch; /* 0 for none */
  uint32_t stack;
  uint32_t scope;
} opprof_place;

/* The calling thread's. It neither needs Python's GIL nor waits for it. */
OPPROF_EXPORT opprof_place opprof_here(void);

/* What an op did
 * --------------------------------------------------------------------------------------------- */

enum { OPPROF_LAYOUT_UNKNOWN, OPPROF_CONTIGUOUS, OPPROF_STRIDED };

/* Why a call ran once although extra runs were asked for. */
enum {
  OPPROF_ONCE_DEFAULT, /* as UNSAFE, unless the call was given a repeater or is a relay */
  OPPROF_ONCE_RANDOM,
  OPPROF_ONCE_UNSAFE,
  OPPROF_ONCE_OPERANDS,
  OPPROF_ONCE_OVERLAP,
  OPPROF_ONCE_SCRATCH,
  OPPROF_ONCE_RAISED,
  OPPROF_ONCE_CAPTURE
};

typedef struct opprof_count {
  opprof_counter counter;
  int64_t amount;
} opprof_count;

/* Begin with opprof_work_of. */
typedef struct opprof_work {
  uint32_t size; /* sizeof(opprof_work) */
  opprof_op op;
  int64_t bytes_in; /* these three are for one call, or OPPROF_UNKNOWN */
  int64_t bytes_out;
  double flops;
  const int64_t* dims; /* the shape, or NULL; read only under OPPROF_WANTS_SHAPE */
  int32_t rank;
  uint8_t is_mnk; /* the shape is a matmul's m, n and k, after a batch if there is one */
  uint8_t layout;
  uint8_t once;
  uint8_t failed;
  opprof_dtype dtypes[4];
  opprof_labels labels;
  opprof_source source; /* 0 takes the place's line */
  opprof_subscope subscope;
  opprof_place place;         /* none, or an outdated one, takes opprof_here */
  const opprof_count* counts; /* added to the record's counters, of which it keeps 24 */
  size_t count_size;
  const struct opprof_loops* loops; /* or NULL; see opprof_cache.h */
} opprof_work;

static inline opprof_work opprof_work_of(opprof_op op) {
  opprof_work work;
  __builtin_memset(&work, 0, sizeof(work));
  work.size = sizeof(work);
  work.op = op;
  work.bytes_in = work.bytes_out = OPPROF_UNKNOWN;
  work.flops = OPPROF_UNKNOWN;
  return work;
}

/* Timing a call
 * ------------------------------------------------------------------------------------------------
 * An op that was seen before costs no lock and no allocation. Each function takes a NULL call, and then does
 * nothing. A call belongs to its thread. One that ends on another is left out, and so is whatever its own
 * thread runs before it next begins a call. */

typedef struct opprof_call opprof_call;

/* With none of these the call owns its work: calls inside it are part of its time, and have no rows. */
enum {
  /* Calls inside it have rows. If there were any it is a relay, and its bytes and operations are dropped. */
  OPPROF_MAY_RELAY = 1,
  /* This thread does a share of an op that another records. It adds its work and wait, but no call. */
  OPPROF_ASSISTS = 2,
  /* Count the page faults of its first execution. That costs two system calls, so it is for large ops. */
  OPPROF_COUNTS_FAULTS = 4,
  /* With a GPU: the host only waits for it, so the call has no device time. */
  OPPROF_ONLY_WAITS = 8,
  /* No op: its time is the profiler's own, and is left out of the wall time. End it with no work. */
  OPPROF_ASIDE = 16
};

/* Starts a call on the host. NULL while nothing is recorded, and inside a call that owns its work. */
OPPROF_EXPORT opprof_call* opprof_begin(unsigned how);

/* This thread has done its share and begins to wait for the others. It gives the counters work_ns and
 * wait_ns. */
OPPROF_EXPORT void opprof_sync(opprof_call* call);

/* Stops the clock if it runs, records the call and frees it. With NULL for `work`, the call is dropped. */
OPPROF_EXPORT void opprof_end(opprof_call* call, const opprof_work* work);

/* Records a time that the engine measured itself, on an accelerator or (device 0) on this thread. `start_ns`
 * is by opprof_now_ns, for the timeline, or OPPROF_UNKNOWN. A call that is open on this thread is its relay.
 */
OPPROF_EXPORT void opprof_add_time(const opprof_work* work, opprof_device device, int64_t start_ns,
                                   int64_t elapsed_ns);

/* Records only counters, such as another thread's work and wait. They make no call and take no time. */
OPPROF_EXPORT void opprof_add_counts(const opprof_work* work);

/* How to run an op again without touching what the program can see. Only `run` is required, and only it is
 * timed. A function that gives 0 ends the extra runs, and the call counts as run once. */
typedef struct opprof_repeater {
  uint32_t size;           /* sizeof(opprof_repeater) */
  int can_follow_own_call; /* the operands are the same after the program's own call */
  uint64_t variety;        /* any hash of the op and its size, for rerun=auto */
  void* data;
  int (*open)(void* data);    /* before the first extra run: get scratch memory */
  int (*prepare)(void* data); /* before each: refresh what the op both reads and writes */
  int (*run)(void* data);
  void (*discard)(void* data); /* after each */
  void (*close)(void* data);   /* after the last, and after a failed open */
} opprof_repeater;

/* Calls `run(data)` exactly once, recorded or not, with the repeater's warm-up and reruns. It may be NULL. */
OPPROF_EXPORT void opprof_run(const opprof_work* work, void (*run)(void* data), void* data,
                              const opprof_repeater* repeater);

/* The same, step by step: open_call, repeat_before, start_call, the program's own call, stop_call,
 * repeat_after, end. The repeats may be left out. With a GPU, the call's time is that of its work on
 * `stream`. */
OPPROF_EXPORT opprof_call* opprof_open_call(unsigned how, opprof_device gpu, void* stream);
OPPROF_EXPORT void opprof_repeat_before(opprof_call* call, const opprof_repeater* repeater);
OPPROF_EXPORT void opprof_start_call(opprof_call* call);
OPPROF_EXPORT void opprof_stop_call(opprof_call* call);
OPPROF_EXPORT void opprof_repeat_after(opprof_call* call, const opprof_repeater* repeater);
OPPROF_EXPORT int opprof_has_children(const opprof_call* call);

/* Memory
 * ------------------------------------------------------------------------------------------------------
 * These count only under OPPROF_WANTS_MEMORY, and not during extra runs. They take a lock. */

/* `op` and `source` may be 0. With no source it is put on the Python line, if there is one. */
OPPROF_EXPORT void opprof_allocated(const void* address, int64_t bytes, opprof_device device, opprof_op op,
                                    opprof_source source);
/* Call it before the memory is given back: another thread may get the address at once. */
OPPROF_EXPORT void opprof_freed(const void* address, opprof_device device);

/* Where a tensor lies in one of the engine's buffers, for `opprof allocs`. */
typedef struct opprof_tensor {
  uint32_t size; /* sizeof(opprof_tensor) */
  int is_view;
  const char* name;
  uint64_t buffer_id; /* buffers may share a name */
  const char* buffer_name;
  int64_t buffer_bytes;
  int64_t offset;
  int64_t bytes;
} opprof_tensor;

/* A tensor that was placed before is kept once. */
OPPROF_EXPORT void opprof_place_tensor(const opprof_tensor* tensor);

/* While the profiler is off, these spare an op its two calls into the library. Only they may use the flag. */
OPPROF_EXPORT extern int opprof_recording_flag;

#ifndef OPPROF_NO_MACROS
static inline opprof_call* opprof_begin_if_on(unsigned how) {
  return __atomic_load_n(&opprof_recording_flag, __ATOMIC_RELAXED) != 0 ? opprof_begin(how) : NULL;
}
static inline void opprof_end_if_begun(opprof_call* call, const opprof_work* work) {
  if (call != NULL) opprof_end(call, work);
}
#define opprof_begin(how) opprof_begin_if_on(how)
#define opprof_end(call, work) opprof_end_if_begun(call, work)
#endif

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
