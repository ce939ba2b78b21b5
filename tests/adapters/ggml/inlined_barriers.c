/* For LD_PRELOAD. A ggml that Clang built has the barriers between nodes inlined, and still calls those
 * inside kernels. So too here, only some barriers reach the library that comes next. */
#include <dlfcn.h>

void ggml_barrier(void* pool) {  // NOLINT(misc-use-internal-linkage): ggml calls it
  static _Thread_local int calls;
  void* library = ++calls % 3 == 0 ? RTLD_NEXT : dlopen("libggml-cpu.so.0", RTLD_LAZY | RTLD_NOLOAD);
  ((void (*)(void*))dlsym(library, "ggml_barrier"))(pool);
}
