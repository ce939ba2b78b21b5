// The public functions of the ggml that the program has loaded.
#pragma once

#include <string_view>

#include "adapters/ggml/entry_points.h"

namespace opprof::ggml {

struct Library {
  // The ggml that `function` belongs to. Null, after a note that says why, if it cannot be profiled.
  static const Library* of(void* function);

  int (*graph_n_nodes)(Graph*);
  Tensor** (*graph_nodes)(Graph*);
  GraphView (*graph_view)(Graph*, int begin, int end);
  const char* (*op_name)(int op);
  const char* (*op_desc)(const Tensor*);  // a unary op's or a GLU's own name
  const char* (*type_name)(int type);
  size_t (*type_size)(int type);
  int64_t (*blck_size)(int type);
  size_t (*nbytes)(const Tensor*);  // from the first byte to the last, gaps included
  bool (*is_contiguous)(const Tensor*);
  const char* (*backend_name)(Backend*);
  void (*backend_synchronize)(Backend*);
  SetCallback sched_set_eval_callback;
  Backend* (*sched_get_tensor_backend)(Scheduler*, Tensor*);
  const char* (*buffer_name)(Buffer*);
  void* (*buffer_get_base)(Buffer*);
  size_t (*buffer_get_size)(Buffer*);
  bool (*buffer_is_host)(Buffer*);
  int (*buffer_get_usage)(Buffer*);
  Tensor* (*graph_get_tensor)(Graph*, const char* name);
  int (*sched_get_n_copies)(Scheduler*);  // more than 1 if it runs its backends as a pipeline
  BackendDevice* (*backend_get_device)(Backend*);
  const char* (*device_description)(BackendDevice*);
  const char* (*version)();  // null in older builds, as is the next
  const char* (*commit)();

  bool has_compute_flag;  // whether it skips nodes that lack kFlagCompute

  // Views and empty tensors are in the graph, but no backend runs them.
  bool is_computed(const Tensor& node) const;

  bool is_readable(const Tensor& tensor) const {
    return tensor.data != nullptr && (tensor.buffer == nullptr || buffer_is_host(tensor.buffer));
  }

  bool is_op(const Tensor& node, std::string_view name) const { return op_name(node.op) == name; }

  // Quantised types store whole blocks.
  int64_t bytes_of(int64_t elements, int type) const {
    const int64_t block = blck_size(type);
    return (elements + block - 1) / block * static_cast<int64_t>(type_size(type));
  }
  int64_t bytes_of(const Tensor& tensor) const { return bytes_of(tensor.elements(), tensor.type); }
};

}  // namespace opprof::ggml
