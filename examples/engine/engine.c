/* A tiny inference engine on the C API. Its threads share each layer's matrix product, and the first then
 * applies the activation. engine.cpp is the same engine in C++. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier): POSIX names it */
#include <opprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 256, LAYERS = 3, STEPS = 20, THREADS = 2 };

static const char* const layer_names[LAYERS] = {"layer 0", "layer 1", "layer 2"};

static float* weights;
static float state[WIDTH], product[WIDTH], scratch[WIDTH];
static pthread_barrier_t barrier;
static opprof_work matvec_work, softsign_work;

static void matvec_share(int layer, int thread) {
  for (int row = thread * WIDTH / THREADS; row < (thread + 1) * WIDTH / THREADS; ++row) {
    const float* weight = &weights[(((size_t)layer * WIDTH) + row) * WIDTH];
    float sum = 0;
    for (int column = 0; column < WIDTH; ++column) sum += weight[column] * state[column];
    product[row] = sum;
  }
}

static void softsign(void* result) {
  for (int at = 0; at < WIDTH; ++at) {
    ((float*)result)[at] = product[at] / (1 + (product[at] < 0 ? -product[at] : product[at]));
  }
}

static int softsign_again(void* result) {
  softsign(result);
  return 1;
}

static void run_layer(int layer, int thread) {
  /* The first thread's call is the op's. The others add only their work and their wait. */
  opprof_call* call = opprof_begin(thread == 0 ? 0 : OPPROF_ASSISTS);
  matvec_share(layer, thread);
  opprof_sync(call);
  pthread_barrier_wait(&barrier);
  opprof_end(call, &matvec_work);

  if (thread == 0) {
    /* Extra runs write to scratch memory, so the result is the same with any warmup and rerun. */
    const opprof_repeater repeater = {
        .size = sizeof repeater, .variety = softsign_work.op, .data = scratch, .run = softsign_again};
    opprof_run(&softsign_work, softsign, state, &repeater);
  }
  pthread_barrier_wait(&barrier);
}

static void* run_steps(void* thread) {
  for (int step = 0; step < STEPS; ++step) {
    for (int layer = 0; layer < LAYERS; ++layer) {
      opprof_open_scope(layer_names[layer]);
      run_layer(layer, *(int*)thread);
      opprof_close_scope();
    }
  }
  return NULL;
}

static opprof_work work_of(const char* name, int64_t floats_in, double flops) {
  opprof_work work = opprof_work_of(opprof_define_library_op("example", name, NULL));
  work.bytes_in = floats_in * (int64_t)sizeof(float);
  work.bytes_out = sizeof state;
  work.flops = flops;
  work.dtypes[0] = opprof_define_dtype("float32");
  return work;
}

int main(void) {
  matvec_work = work_of("matvec", (WIDTH * WIDTH) + WIDTH, 2.0 * WIDTH * WIDTH);
  softsign_work = work_of("softsign", WIDTH, 3.0 * WIDTH);

  const int count = LAYERS * WIDTH * WIDTH;
  const int64_t bytes = count * (int64_t)sizeof(float);
  weights = malloc(bytes);
  if (weights == NULL) return 1;
  opprof_allocated(weights, bytes, 0, opprof_define_library_op("example", "weights", NULL), 0);
  for (int at = 0; at < count; ++at) weights[at] = (float)((at * 37 % 101) - 50) / 64;
  for (int at = 0; at < WIDTH; ++at) state[at] = (float)(at % 7);

  pthread_t helpers[THREADS];
  int numbers[THREADS] = {0};
  pthread_barrier_init(&barrier, NULL, THREADS);
  for (int thread = 1; thread < THREADS; ++thread) {
    numbers[thread] = thread;
    if (pthread_create(&helpers[thread], NULL, run_steps, &numbers[thread]) != 0) return 1;
  }
  run_steps(&numbers[0]);
  for (int thread = 1; thread < THREADS; ++thread) pthread_join(helpers[thread], NULL);

  opprof_freed(weights, 0);
  free(weights);
  printf("%a\n", state[0]);
  return 0;
}
