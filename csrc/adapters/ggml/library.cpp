#include "adapters/ggml/library.h"

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "adapters/ggml/notes.h"
#include "adapters/ggml/symbol.h"

namespace opprof::ggml {
namespace {

void require(bool is_as_expected) {
  if (!is_as_expected) throw Unrecognised{"the layout of its tensors is not recognised"};
}

// Builds a tiny graph through the public API, and looks for what it put in where layout.h expects it.
void check_layout(void* handle, Library& library) {
  Context* (*const init)(InitParams) = Symbol(handle, "ggml_init");
  void (*const release)(Context*) = Symbol(handle, "ggml_free");
  Tensor* (*const new_matrix)(Context*, int, int64_t, int64_t) = Symbol(handle, "ggml_new_tensor_2d");
  Tensor* (*const view)(Context*, Tensor*, int64_t, size_t) = Symbol(handle, "ggml_view_1d");
  Tensor* (*const add)(Context*, Tensor*, Tensor*) = Symbol(handle, "ggml_add");
  const char* (*const name_of)(const Tensor*) = Symbol(handle, "ggml_get_name");
  void* (*const data_of)(const Tensor*) = Symbol(handle, "ggml_get_data");
  void (*const set_input)(Tensor*) = Symbol(handle, "ggml_set_input");
  Graph* (*const new_graph)(Context*, size_t, bool) = Symbol(handle, "ggml_new_graph_custom");
  void (*const expand)(Graph*, Tensor*) = Symbol(handle, "ggml_build_forward_expand");

  const std::unique_ptr<Context, void (*)(Context*)> context(init({1U << 16U, nullptr, false}), release);
  require(context != nullptr);
  Tensor* matrix = new_matrix(context.get(), kTypeF16, 5, 3);
  require(name_of(matrix) == &matrix->name && data_of(matrix) == matrix->data);
  require(matrix->type == kTypeF16 && matrix->buffer == nullptr && matrix->flags == 0);
  require(matrix->ne == std::array<int64_t, 4>{5, 3, 1, 1} &&
          matrix->nb == std::array<size_t, 4>{2, 10, 30, 30});
  set_input(matrix);
  Tensor* row = view(context.get(), matrix, 5, 10);
  require(matrix->flags == kFlagInput && row->view_src == matrix && row->view_offs == 10);
  Tensor* sum = add(context.get(), matrix, row);
  require(sum->src[0] == matrix && sum->src[1] == row && library.op_name(sum->op) == library.op_desc(sum));
  expand(new_graph(context.get(), 8, false), sum);
  library.has_compute_flag = (sum->flags & kFlagCompute) != 0;
}

std::unique_ptr<Library> open(void* handle) {
  auto library = std::make_unique<Library>();
  library->graph_n_nodes = Symbol(handle, "ggml_graph_n_nodes");
  library->graph_nodes = Symbol(handle, "ggml_graph_nodes");
  library->op_name = Symbol(handle, "ggml_op_name");
  library->op_desc = Symbol(handle, "ggml_op_desc");
  check_layout(handle, *library);
  library->graph_view = Symbol(handle, "ggml_graph_view");
  library->type_name = Symbol(handle, "ggml_type_name");
  library->type_size = Symbol(handle, "ggml_type_size");
  library->blck_size = Symbol(handle, "ggml_blck_size");
  library->nbytes = Symbol(handle, "ggml_nbytes");
  library->is_contiguous = Symbol(handle, "ggml_is_contiguous");
  library->backend_name = Symbol(handle, "ggml_backend_name");
  library->backend_synchronize = Symbol(handle, "ggml_backend_synchronize");
  library->sched_set_eval_callback = Symbol(handle, "ggml_backend_sched_set_eval_callback");
  library->sched_get_tensor_backend = Symbol(handle, "ggml_backend_sched_get_tensor_backend");
  library->buffer_name = Symbol(handle, "ggml_backend_buffer_name");
  library->buffer_get_base = Symbol(handle, "ggml_backend_buffer_get_base");
  library->buffer_get_size = Symbol(handle, "ggml_backend_buffer_get_size");
  library->buffer_is_host = Symbol(handle, "ggml_backend_buffer_is_host");
  library->buffer_get_usage = Symbol(handle, "ggml_backend_buffer_get_usage");
  library->graph_get_tensor = Symbol(handle, "ggml_graph_get_tensor");
  library->sched_get_n_copies = Symbol(handle, "ggml_backend_sched_get_n_copies");
  library->backend_get_device = Symbol(handle, "ggml_backend_get_device");
  library->device_description = Symbol(handle, "ggml_backend_dev_description");
  library->version = Symbol(handle, "ggml_version", false);
  library->commit = Symbol(handle, "ggml_commit", false);
  return library;
}

struct LibraryOrRefusal {
  std::unique_ptr<Library> library;
  std::string refusal;
};

LibraryOrRefusal open_library_of(const void* function) {
  try {
    return {open(library_with(function)), ""};
  } catch (const Unrecognised& error) {
    return {nullptr, "The ggml in " + file_with(function) + " is not profiled: " + error.what() +
                         ". Use llama.cpp build 5649 or later, built with ggml's default limits."};
  }
}

}  // namespace

const Library* Library::of(void* function) {
  thread_local std::pair<void*, const LibraryOrRefusal*> last;
  if (last.second == nullptr || last.first != function) {
    static std::mutex mutex;
    // Never destroyed: threads may compute while the process exits.
    static auto& known = *new std::map<void*, LibraryOrRefusal>;
    const std::scoped_lock lock(mutex);
    const auto [entry, is_new] = known.try_emplace(function);
    if (is_new) entry->second = open_library_of(function);
    if (is_new && !entry->second.library) warn(entry->second.refusal);
    last = {function, &entry->second};
  }
  if (!last.second->library) note(last.second->refusal);
  return last.second->library.get();
}

bool Library::is_computed(const Tensor& node) const {
  if (node.elements() == 0 || (has_compute_flag && (node.flags & kFlagCompute) == 0)) return false;
  const std::string_view op = op_name(node.op);
  return op != "NONE" && op != "VIEW" && op != "RESHAPE" && op != "PERMUTE" && op != "TRANSPOSE";
}

}  // namespace opprof::ggml
