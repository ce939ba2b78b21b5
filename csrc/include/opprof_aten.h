/* The cost models of PyTorch's ATen ops, for opprof's own PyTorch module. They need no PyTorch.
   Unlike opprof.h, this header may change with every release. */
#ifndef OPPROF_ATEN_H
#define OPPROF_ATEN_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): it is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "opprof_repeats.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In the order of type promotion. */
typedef enum {
  OPPROF_ATEN_BOOLS,
  OPPROF_ATEN_INTEGERS,
  OPPROF_ATEN_FLOATS,
  OPPROF_ATEN_COMPLEX
} opprof_aten_items;

typedef struct {
  uintptr_t address;
  const int64_t* dims;
  const int64_t* strides; /* in bytes */
  int64_t elements;
  int32_t rank; /* at most 64 */
  int32_t item_bytes;
  opprof_aten_items items;
  bool is_dense;      /* its elements fill one block, in any order of the axes */
  bool is_contiguous; /* in row-major order */
} opprof_aten_tensor;

typedef enum {
  OPPROF_ATEN_UNKNOWN,
  OPPROF_ATEN_NONE,
  OPPROF_ATEN_BOOL,
  OPPROF_ATEN_INT,
  OPPROF_ATEN_FLOAT,
  OPPROF_ATEN_INTS,
  OPPROF_ATEN_TENSOR,
  OPPROF_ATEN_TENSORS /* an item of 0 item_bytes stands for None */
} opprof_aten_kind;

/* An argument or a result. */
typedef struct {
  opprof_aten_kind kind;
  uint32_t count; /* of `tensors` or `ints` */
  const opprof_aten_tensor* tensors;
  const int64_t* ints;
  double number;
} opprof_aten_value;

typedef struct {
  const opprof_aten_value* arguments; /* in the schema's order */
  size_t argument_count;
  const opprof_aten_value* results; /* null if they are to be inferred */
  size_t result_count;
} opprof_aten_call;

/* A negative figure is unknown. */
typedef struct {
  int64_t bytes_in;
  int64_t bytes_out;
  double flops;
  const int64_t* dims; /* points into the call, or at `sizes` */
  int32_t rank;
  opprof_shape_kind shape_kind;
  bool is_strided;
  int64_t sizes[13]; /* a 3-D convolution has the most */
} opprof_aten_cost;

typedef struct opprof_aten_model opprof_aten_model;

/* `name` has no overload, as in "aten::add_". Null if the op has no model. A model lives for ever. */
const opprof_aten_model* opprof_aten_find_model(const char* name);

typedef enum {
  OPPROF_ATEN_OTHER_WORK,
  OPPROF_ATEN_NO_WORK, /* it makes a view, or allocates */
  OPPROF_ATEN_ELEMENTWISE,
  OPPROF_ATEN_REDUCTION
} opprof_aten_work;

opprof_aten_work opprof_aten_work_of(const opprof_aten_model* model /* or null */);

/* With a null model the cost is that of the operands, with unknown operations. */
void opprof_aten_estimate(const opprof_aten_model* model, const opprof_aten_call* call,
                          opprof_aten_cost* cost);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
