/* Starts three graphs on a scheduler that runs as a pipeline, waits once, and prints how often its device was
 * waited for. The device is the CPU backend under a GPU's name, and takes 20 ms to finish what it was given.
 */
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <stdio.h>
#include <unistd.h>

/* Places in a backend, which begins with its id and then its functions. */
enum { kGetName = 1, kSynchronize = 8 };

static int waits;

static const char* name(ggml_backend_t backend) {
  (void)backend;
  return "CUDA0";
}

static void synchronize(ggml_backend_t backend) {
  (void)backend;
  ++waits;
  usleep(20000);
}

int main(void) {
  ggml_backend_t backends[] = {ggml_backend_cpu_init(), ggml_backend_cpu_init()};
  ggml_backend_cpu_set_n_threads(backends[0], 1);
  ((const char* (**)(ggml_backend_t))backends[0])[kGetName] = name;
  ((void (**)(ggml_backend_t))backends[0])[kSynchronize] = synchronize;
  ggml_backend_sched_t scheduler = ggml_backend_sched_new(backends, NULL, 2, 64, true, false);
  struct ggml_context* context = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
  struct ggml_tensor* table = ggml_new_tensor_2d(context, GGML_TYPE_F32, 8, 8);
  struct ggml_tensor* tokens = ggml_set_name(ggml_new_tensor_1d(context, GGML_TYPE_I32, 4), "inp_tokens");
  ggml_backend_buffer_clear(ggml_backend_alloc_ctx_tensors(context, backends[0]), 0);
  struct ggml_cgraph* graph = ggml_new_graph_custom(context, 16, false);
  ggml_build_forward_expand(graph, ggml_sqr(context, ggml_get_rows(context, table, tokens)));
  ggml_backend_sched_alloc_graph(scheduler, graph);
  waits = 0;
  for (int round = 0; round < 3; ++round) {
    ggml_backend_sched_graph_compute_async(scheduler, graph);
    usleep(10000);
  }
  ggml_backend_sched_synchronize(scheduler);
  printf("%d\n", waits);
  return 0;
}
