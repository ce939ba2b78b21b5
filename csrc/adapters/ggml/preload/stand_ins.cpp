// The library for LD_PRELOAD. Every child of the program inherits it, and a libstdc++ that it brought along
// could be older than the one that the program's own libraries need. So it needs only libc, and loads the
// adapter when the program first uses ggml.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "adapters/ggml/entry_points.h"
#include "adapters/ggml/preload/real_function.h"

namespace opprof::ggml {
namespace {

std::atomic<const EntryPoints*> loaded{nullptr};

void load_adapter() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(&load_adapter), &self) == 0) return;
  // `opprof run` preloads a link to this file where the true path has a space or a colon.
  std::array<char, PATH_MAX> own_path{};
  if (realpath(self.dli_fname, own_path.data()) == nullptr) return;
  *std::strrchr(own_path.data(), '/') = '\0';
  std::array<char, PATH_MAX + NAME_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s/%s", own_path.data(), kAdapterFile);
  void* library = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  const void* entry_points = library == nullptr ? nullptr : dlsym(library, kEntryPointsSymbol);
  if (entry_points == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread.
    std::fprintf(stderr, "opprof: ggml is not profiled: %s. Install opprof again.\n", dlerror());
  }
  loaded.store(static_cast<const EntryPoints*>(entry_points), std::memory_order_release);
}

const EntryPoints* adapter_if_loaded() { return loaded.load(std::memory_order_acquire); }

const EntryPoints* adapter() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_adapter);
  return adapter_if_loaded();
}

// ggml has no way to ask a scheduler for its callback.
class ProgramsCallbacks {
 public:
  void set(Scheduler* scheduler, Callback callback) {
    pthread_mutex_lock(&mutex_);
    Entry** link = find(scheduler);
    if (Entry* old = *link) {
      *link = old->next;
      std::free(old);
    }
    if (callback.function != nullptr) {
      auto* entry = static_cast<Entry*>(std::malloc(sizeof(Entry)));
      if (entry != nullptr) first_ = &(*entry = {scheduler, callback, first_});
    }
    pthread_mutex_unlock(&mutex_);
  }

  Callback of(Scheduler* scheduler) {
    pthread_mutex_lock(&mutex_);
    const Entry* entry = *find(scheduler);
    const Callback callback = entry == nullptr ? Callback{} : entry->callback;
    pthread_mutex_unlock(&mutex_);
    return callback;
  }

 private:
  struct Entry {
    Scheduler* scheduler;
    Callback callback;
    Entry* next;
  };

  Entry** find(Scheduler* scheduler) {
    Entry** link = &first_;
    while (*link != nullptr && (*link)->scheduler != scheduler) link = &(*link)->next;
    return link;
  }

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  Entry* first_ = nullptr;
};

ProgramsCallbacks callbacks;

void tell_bench(BenchEvent event, int threads = 0) {
  if (const EntryPoints* entry = adapter_if_loaded()) entry->follow_bench(event, threads);
}

}  // namespace

// Defines `real`: the function of the same name that the caller would have reached.
#define OPPROF_FIND_REAL(function)       \
  static RealFunction finder(#function); \
  const auto real = finder.called_from<decltype(&(function))>(__builtin_return_address(0))

#pragma GCC visibility push(default)
extern "C" {

int ggml_backend_sched_graph_compute_async(Scheduler* scheduler, Graph* graph) {
  OPPROF_FIND_REAL(ggml_backend_sched_graph_compute_async);
  const EntryPoints* entry = adapter();
  return entry == nullptr ? real(scheduler, graph)
                          : entry->compute_scheduled(real, scheduler, graph, callbacks.of(scheduler));
}

int ggml_backend_graph_compute_async(Backend* backend, Graph* graph) {
  OPPROF_FIND_REAL(ggml_backend_graph_compute_async);
  const EntryPoints* entry = adapter();
  return entry == nullptr ? real(backend, graph) : entry->compute_on_backend(real, backend, graph);
}

int ggml_graph_compute(Graph* graph, void* plan) {
  OPPROF_FIND_REAL(ggml_graph_compute);
  const EntryPoints* entry = adapter();
  return entry == nullptr ? real(graph, plan) : entry->compute_with_plan(real, graph, plan);
}

// A ggml that binds its own calls at link time never goes from these two to the ones above.
int ggml_backend_sched_graph_compute(Scheduler* scheduler, Graph* graph) {
  OPPROF_FIND_REAL(ggml_backend_sched_graph_compute);
  const EntryPoints* entry = adapter();
  return entry == nullptr ? real(scheduler, graph)
                          : entry->compute_scheduled(real, scheduler, graph, callbacks.of(scheduler));
}

int ggml_backend_graph_compute(Backend* backend, Graph* graph) {
  OPPROF_FIND_REAL(ggml_backend_graph_compute);
  const EntryPoints* entry = adapter();
  return entry == nullptr ? real(backend, graph) : entry->compute_on_backend(real, backend, graph);
}

void ggml_backend_sched_set_eval_callback(Scheduler* scheduler, EvalCallback callback, void* data) {
  OPPROF_FIND_REAL(ggml_backend_sched_set_eval_callback);
  callbacks.set(scheduler, {callback, data});
  real(scheduler, callback, data);
}

void ggml_backend_sched_free(Scheduler* scheduler) {
  OPPROF_FIND_REAL(ggml_backend_sched_free);
  callbacks.set(scheduler, {});
  real(scheduler);
}

void ggml_backend_sched_synchronize(Scheduler* scheduler) {
  OPPROF_FIND_REAL(ggml_backend_sched_synchronize);
  const EntryPoints* entry = adapter_if_loaded();
  entry == nullptr ? real(scheduler) : entry->synchronize(real, scheduler);
}

GgufHeader* gguf_init_from_file(const char* path, GgufParams params) {
  OPPROF_FIND_REAL(gguf_init_from_file);
  GgufHeader* const header = real(path, params);
  const EntryPoints* entry = header == nullptr ? nullptr : adapter();
  if (entry != nullptr) entry->read_gguf(reinterpret_cast<void*>(real), path, header);
  return header;
}

void ggml_backend_buffer_set_usage(Buffer* buffer, int usage) {
  OPPROF_FIND_REAL(ggml_backend_buffer_set_usage);
  real(buffer, usage);
  if (const EntryPoints* entry = adapter_if_loaded()) entry->set_buffer_usage(buffer, usage);
}

void ggml_backend_cpu_set_n_threads(Backend* backend, int threads) {
  OPPROF_FIND_REAL(ggml_backend_cpu_set_n_threads);
  real(backend, threads);
  if (const EntryPoints* entry = adapter_if_loaded()) entry->set_cpu_threads(threads);
}

void llama_memory_clear(void* memory, bool clears_data) {
  OPPROF_FIND_REAL(llama_memory_clear);
  real(memory, clears_data);
  tell_bench(BenchEvent::kMemoryCleared);
}

void llama_attach_threadpool(void* context, void* pool, void* batch_pool) {
  OPPROF_FIND_REAL(llama_attach_threadpool);
  real(context, pool, batch_pool);
  tell_bench(BenchEvent::kPoolAttached);
}

size_t llama_state_seq_set_data(void* context, const uint8_t* state, size_t bytes, int32_t sequence) {
  OPPROF_FIND_REAL(llama_state_seq_set_data);
  const size_t bytes_read = real(context, state, bytes, sequence);
  if (bytes_read > 0) tell_bench(BenchEvent::kStateRestored);
  return bytes_read;
}

void llama_set_n_threads(void* context, int32_t threads, int32_t batch_threads) {
  OPPROF_FIND_REAL(llama_set_n_threads);
  real(context, threads, batch_threads);
  tell_bench(BenchEvent::kThreadsSet, threads);
}

// Each thread of the CPU backend calls one of the next two as it starts a node.
bool ggml_cpu_extra_compute_forward(ComputeParams* params, Tensor* node) {
  OPPROF_FIND_REAL(ggml_cpu_extra_compute_forward);
  if (const EntryPoints* entry = adapter_if_loaded()) entry->start_node(params, node, false);
  return real(params, node);
}

void ggml_compute_forward_rms_norm_mul_fused(ComputeParams* params, Tensor* norm, Tensor* product) {
  OPPROF_FIND_REAL(ggml_compute_forward_rms_norm_mul_fused);
  if (const EntryPoints* entry = adapter_if_loaded()) entry->start_node(params, norm, true);
  real(params, norm, product);
}

void ggml_barrier(void* pool) {
  OPPROF_FIND_REAL(ggml_barrier);
  const EntryPoints* entry = adapter_if_loaded();
  entry == nullptr ? real(pool) : entry->barrier(real, pool);
}

// llama.cpp's chat programs leave this way at Ctrl-C.
void _exit(int status) {  // NOLINT(bugprone-reserved-identifier)
  if (const EntryPoints* entry = adapter_if_loaded()) entry->save_before_death();
  for (;;) syscall(SYS_exit_group, status);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace opprof::ggml
