/* Runs a layer on ggml's Meta backend, as --split-mode tensor does, with the CPU for each of its two devices.
 * Each device has half of the weights, so their products must be added up. The first graph is a prompt, and
 * the second has a token for each of four sequences. It prints each result's sum. */
#include <ggml-backend.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct ggml_tensor Tensor;

enum { kWidth = 64, kTokens = 4 };

static struct ggml_backend_meta_split_state halves(const Tensor* tensor, void* data) {
  (void)data;
  const enum ggml_backend_meta_split_axis axis =
      strcmp(tensor->name, "up") == 0 ? GGML_BACKEND_SPLIT_AXIS_1 : GGML_BACKEND_SPLIT_AXIS_0;
  return (struct ggml_backend_meta_split_state){axis, {kWidth / 2, kWidth / 2}, 1};
}

static struct ggml_context* new_context(void) {
  return ggml_init((struct ggml_init_params){1 << 20, NULL, true});
}

static Tensor* weights(const char* name, ggml_backend_t backend) {
  struct ggml_context* context = new_context();
  Tensor* matrix = ggml_set_name(ggml_new_tensor_2d(context, GGML_TYPE_F32, kWidth, kWidth), name);
  ggml_backend_buffer_set_usage(ggml_backend_alloc_ctx_tensors(context, backend),
                                GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  static float values[kWidth * kWidth];
  for (int at = 0; at < kWidth * kWidth; ++at) values[at] = sinf((float)at);
  ggml_backend_tensor_set(matrix, values, 0, sizeof(values));
  return matrix;
}

static Tensor* input(struct ggml_context* context) {
  Tensor* numbers = ggml_new_tensor_1d(context, GGML_TYPE_I32, kTokens);
  ggml_set_input(numbers);
  return numbers;
}

int main(void) {
  ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
  ggml_backend_dev_t devices[] = {cpu, cpu};
  ggml_backend_t backends[] = {
      ggml_backend_dev_init(ggml_backend_meta_device(devices, 2, halves, NULL), NULL),
      ggml_backend_dev_init(cpu, NULL)};
  struct ggml_context* c = new_context();
  Tensor* tokens = ggml_set_name(input(c), "inp_tokens");
  Tensor* positions = input(c);
  Tensor* x = ggml_get_rows(c, weights("table", backends[1]), tokens);
  x = ggml_mul_mat(c, weights("down", backends[0]), ggml_mul_mat(c, weights("up", backends[0]), x));
  x = ggml_sqr(c, ggml_rope(c, ggml_reshape_3d(c, ggml_sqr(c, x), kWidth, 1, kTokens), positions, kWidth, 0));
  ggml_set_output(x);
  struct ggml_cgraph* graph = ggml_new_graph(c);
  ggml_build_forward_expand(graph, x);
  ggml_backend_sched_t scheduler =
      ggml_backend_sched_new(backends, NULL, 2, GGML_DEFAULT_GRAPH_SIZE, false, false);
  ggml_backend_sched_alloc_graph(scheduler, graph);

  const int32_t numbers[2][kTokens] = {{0, 1, 2, 3}, {4, 4, 4, 4}};
  for (int round = 0; round < 2; ++round) {
    ggml_backend_tensor_set(tokens, numbers[0], 0, sizeof(numbers[0]));
    ggml_backend_tensor_set(positions, numbers[round], 0, sizeof(numbers[0]));
    if (ggml_backend_sched_graph_compute(scheduler, graph) != GGML_STATUS_SUCCESS) return 1;
    float result[kWidth * kTokens];
    ggml_backend_tensor_get(x, result, 0, sizeof(result));
    double sum = 0;
    for (int at = 0; at < kWidth * kTokens; ++at) sum += result[at];
    printf("%a\n", sum);
  }
  return 0;
}
