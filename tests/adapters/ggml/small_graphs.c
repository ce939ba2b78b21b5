/* Computes one small graph on the real ggml, and prints a checksum of every tensor's bytes.
 * Usage: small_graphs GRAPH HOW THREADS. HOW is plan, backend, device (the CPU backend under a GPU's name),
 * twice (two threads, each with a graph of its own), lengths (a new length each time), or a way to end after
 * it: _exit, pause. */
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <ggml.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct ggml_context Context;
typedef struct ggml_tensor Tensor;

static const char* graph_name;
static const char* how;
static int threads;
static int length = 4;

static Tensor* filled(Context* context, const char* name, enum ggml_type type, int a, int b, int c) {
  Tensor* tensor = ggml_set_name(ggml_new_tensor_3d(context, type, a, b, c), name);
  float* values = malloc(sizeof(float) * a * b * c);
  for (int at = 0; at < a * b * c; ++at) values[at] = sinf((float)at);
  ggml_quantize_chunk(type, values, tensor->data, 0, (int64_t)b * c, a, NULL);
  free(values);
  return tensor;
}

static Tensor* numbers(Context* context, const int32_t* values, int a, int b) {
  Tensor* tensor = ggml_new_tensor_2d(context, GGML_TYPE_I32, a, b);
  memcpy(tensor->data, values, ggml_nbytes(tensor));
  return tensor;
}

/* The second thread takes 100 ms over it, and the first none. */
static void lopsided(Tensor* result, const Tensor* input, int thread, int count, void* data) {
  (void)count;
  (void)data;
  if (thread == 1) usleep(100000);
  if (thread == 0) memcpy(result->data, input->data, ggml_nbytes(input));
}

static Tensor* build(Context* c) {
  Tensor* x = filled(c, "x", GGML_TYPE_F32, 256, length, 1);
  if (!strcmp(graph_name, "lopsided")) return ggml_sqr(c, ggml_map_custom1(c, x, lopsided, 2, NULL));
  if (!strcmp(graph_name, "experts")) {
    const int32_t ids[] = {0, 5, 5, 2, 0, 2, 2, 5};
    Tensor* experts = filled(c, "experts", GGML_TYPE_F16, 256, 16, 8);
    return ggml_mul_mat_id(c, experts, ggml_reshape_3d(c, x, 256, 1, 4), numbers(c, ids, 2, 4));
  }
  if (!strcmp(graph_name, "attention")) {
    Tensor* mask = ggml_new_tensor_2d(c, GGML_TYPE_F16, 64, 4);
    for (int at = 0; at < 64 * 4; ++at) {
      ((ggml_fp16_t*)mask->data)[at] = ggml_fp32_to_fp16(at % 64 <= at / 64 ? 0 : -INFINITY);
    }
    return ggml_flash_attn_ext(c, filled(c, "q", GGML_TYPE_F32, 32, 4, 2),
                               filled(c, "k", GGML_TYPE_F16, 32, 64, 1),
                               filled(c, "v", GGML_TYPE_F16, 32, 64, 1), mask, 1, 0, 0);
  }
  const int32_t rows[] = {3, 1};
  Tensor* normed = ggml_mul(c, ggml_rms_norm(c, x, 1e-5F), filled(c, "gain", GGML_TYPE_F32, 256, 1, 1));
  Tensor* y = ggml_set_name(ggml_mul_mat(c, filled(c, "w", GGML_TYPE_Q4_K, 256, 8, 1), normed), "y|<b>\033");
  /* Running either of these twice would change the result. */
  y = ggml_scale_inplace(c, y, 3);
  y = ggml_acc_inplace(c, y, filled(c, "bias", GGML_TYPE_F32, 8, 1, 1), y->nb[1], y->nb[2], y->nb[3], 0);
  y = ggml_get_rows(c, ggml_silu(c, ggml_mul(c, y, y)), numbers(c, rows, 2, 1));
  return ggml_cont(c, ggml_transpose(c, y));
}

static const char* device_name(ggml_backend_t backend) {
  (void)backend;
  return "CUDA0";
}

static void* compute(void* checksum) {
  const size_t bytes = 4 << 20;
  void* memory = calloc(bytes, 1);
  Context* context = ggml_init((struct ggml_init_params){bytes, memory, false});
  struct ggml_cgraph* graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, build(context));
  if (!strcmp(how, "backend") || !strcmp(how, "device")) {
    ggml_backend_t backend = ggml_backend_cpu_init();
    /* A backend begins with its id and then the function that names it. */
    if (!strcmp(how, "device")) ((const char* (**)(ggml_backend_t))backend)[1] = device_name;
    ggml_backend_cpu_set_n_threads(backend, threads);
    ggml_backend_graph_compute(backend, graph);
    ggml_backend_free(backend);
  } else {
    ggml_graph_compute_with_ctx(context, graph, threads);
  }
  unsigned sum = 0;
  for (Tensor* t = ggml_get_first_tensor(context); t != NULL; t = ggml_get_next_tensor(context, t)) {
    for (size_t at = 0; at < ggml_nbytes(t); ++at) sum = (sum * 31) + ((unsigned char*)t->data)[at];
  }
  *(unsigned*)checksum = sum;
  ggml_free(context);
  free(memory);
  return NULL;
}

static void* compute_often(void* checksum) {
  for (int round = 0; round < 50; ++round) compute(checksum);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  graph_name = argv[1];
  how = argv[2];
  threads = (int)strtol(argv[3], NULL, 10);
  unsigned checksum = 0;
  unsigned other = 0;
  ggml_cpu_init();
  if (!strcmp(how, "twice")) {
    pthread_t thread;
    pthread_create(&thread, NULL, compute_often, &other);
    compute_often(&checksum);
    pthread_join(thread, NULL);
  } else if (!strcmp(how, "lengths")) {
    for (length = 4; length < 24; ++length) compute(&checksum);
  } else {
    compute(&checksum);
  }
  printf("%x %x\n", checksum, other);
  fflush(stdout);
  if (!strcmp(how, "_exit")) _exit(130);
  while (!strcmp(how, "pause")) pause();
  return 0;
}
