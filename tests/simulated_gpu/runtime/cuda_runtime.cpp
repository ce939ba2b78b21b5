// CuPy's CUDA wheel links the CUDA runtime statically, into five modules, where no library can stand in for
// it. So each entry point in the loaded module is overwritten with a jump to the simulator. All the code
// above that stays real: CuPy's own, and the host side of CUB and Thrust.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cctype>
#include <cstring>

#include "elf_image.h"
#include "front_end.h"

using namespace sim;

namespace {

// A compiled kernel is known by the address of its host-side function, which bears its mangled name.
auto& symbol_names = *new std::map<Address, const char*>;
auto& compiled_kernels = *new std::map<Address, Kernel>;

const Kernel* compiled_kernel(Address function) {
  if (!compiled_kernels.contains(function)) {
    if (!symbol_names.contains(function)) return nullptr;
    compiled_kernels[function] = kernel_from_symbol(symbol_names[function]);
  }
  return &compiled_kernels[function];
}

// x86-64: an optional `mov rdi, argument`, then `mov rax, target` and `jmp rax`.
std::string jump_code(const void* target, const char* argument) {
  const auto operand = [](const void* value) {
    return std::string(reinterpret_cast<char*>(&value), sizeof value);
  };
  return (argument != nullptr ? "\x48\xbf" + operand(argument) : "") + "\x48\xb8" + operand(target) +
         "\xff\xe0";
}

bool overwrite(Address function, const std::string& code) {
  const Address page = function - (function % getpagesize());
  const auto protect = [&](int access) {
    // NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): other code on the page may be running.
    return mprotect(reinterpret_cast<void*>(page), function + code.size() - page, access) == 0;
  };
  if (!protect(PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
  std::memcpy(reinterpret_cast<void*>(function), code.data(), code.size());
  return protect(PROT_READ | PROT_EXEC);
}

struct FunctionAttributes {
  std::size_t shared_bytes, constant_bytes, local_bytes;
  int threads_per_block, registers, ptx_version, binary_version;
};

struct LaunchConfiguration {
  Dim3 grid, block;
  std::size_t shared_bytes;
  Handle stream;
};

}  // namespace

// Loads the module at `path`. Returns how many of its entry points now lead here, or -1.
EXPORT int simulator_redirect_runtime(const char* path) {
  void* simulator = dlopen("libsimulator.so", RTLD_NOW | RTLD_NOLOAD);
  void* module = dlopen(path, RTLD_NOW);
  link_map* loaded;
  if (simulator == nullptr || module == nullptr ||
      dlinfo(module, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0)
    return -1;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return -1;
  // Stays mapped, for the sake of the symbols' names.
  void* image = mmap(nullptr, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (image == MAP_FAILED) return -1;

  const std::scoped_lock lock(state().mutex);
  int redirected = 0;
  bool failed = false;
  ElfImage(image).for_each_function([&](const char* name, const Elf64_Sym& symbol) {
    const Address function = loaded->l_addr + symbol.st_value;
    const std::string_view text = name;
    if (text.starts_with("_Z")) symbol_names[function] = name;
    const bool is_public = text.starts_with("cuda") && std::isupper(name[4]);
    if (!is_public && !text.starts_with("__cuda")) return;
    void* stand_in = dlsym(simulator, name);
    if (!stand_in && !is_public) return;
    const std::string code = stand_in ? jump_code(stand_in, nullptr)
                                      : jump_code(reinterpret_cast<void*>(simulator_unsupported), name);
    // Functions begin on multiples of 16, so a short one has padding to spare.
    const std::size_t room = function % 16 ? symbol.st_size : (symbol.st_size + 15) / 16 * 16;
    if (code.size() <= room && overwrite(function, code)) {
      ++redirected;
    } else if (stand_in) {
      failed = true;
    }
  });
  return failed ? -1 : redirected;
}

EXPORT Status cudaGetDeviceProperties(void* properties, int device) {
  RUNTIME(return device_properties(properties, device));
}
EXPORT Status cudaHostAlloc(Address* address, std::size_t bytes, unsigned) {
  RUNTIME(return allocate(address, bytes, Space::kPinned));
}
EXPORT Status cudaFreeHost(Address address) { RUNTIME(return release(address)); }

EXPORT Status cudaFuncGetAttributes(FunctionAttributes* attributes, Address) {
  return give(attributes,
              FunctionAttributes{.threads_per_block = 1024, .ptx_version = 80, .binary_version = 80});
}
EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, Address, int, std::size_t,
                                                                     unsigned) {
  return give(blocks, 2);
}
EXPORT Status __cudaGetKernel(Address* kernel, Address function) { return give(kernel, function); }
EXPORT Status __cudaLaunchKernel(Address function, Dim3, Dim3, void** arguments, std::size_t, Handle stream) {
  RUNTIME(return launch(compiled_kernel(function), arguments, stream));
}
EXPORT Status cudaLaunchKernel(Address function, Dim3, Dim3, void** arguments, std::size_t, Handle stream) {
  RUNTIME(return launch(compiled_kernel(function), arguments, stream));
}
EXPORT Status cudaLaunchKernelExC(const LaunchConfiguration* configuration, Address function,
                                  void** arguments) {
  RUNTIME(return launch(compiled_kernel(function), arguments, configuration->stream));
}
