// The part of libamdhip64.so.7 that has no twin in CUDA's runtime.
#include "front_end.h"

using namespace sim;

namespace {

// The kernels compiled into CuPy's modules (hipCUB, rocThrust, random) register as those are loaded.
auto& registered_names = *new std::map<Address, const char*>;
auto& registered_kernels = *new std::map<Address, Kernel>;

const Kernel* registered_kernel(Address function) {
  if (!registered_kernels.contains(function)) {
    if (!registered_names.contains(function)) return nullptr;
    registered_kernels[function] = kernel_from_symbol(registered_names[function]);
  }
  return &registered_kernels[function];
}

}  // namespace

EXPORT Status hipInit(unsigned flags) {
  RUNTIME(TRY(injected_fault("init")); return flags ? kInvalidValue : kSuccess);
}
EXPORT Status hipDeviceGetName(char* name, int length, int device) {
  RUNTIME(return device_name(name, length, device));
}
EXPORT Status hipDeviceTotalMem(std::size_t* bytes, int device) {
  RUNTIME(return device_memory(bytes, device));
}
EXPORT Status hipGetDevicePropertiesR0600(void* properties, int device) {
  RUNTIME(return device_properties(properties, device));
}
EXPORT int hipGetStreamDeviceId(Handle handle) {
  Stream* stream;
  const Status status = runtime_call(__func__, [&] { return find_stream(handle, stream); });
  return status == kSuccess ? stream->device : -1;
}
EXPORT Status hipStreamGetCaptureInfo(Handle stream, int* status, unsigned long long*) {
  RUNTIME(return capture_status(stream, status));
}

EXPORT Status hipHostMalloc(Address* address, std::size_t bytes, unsigned) {
  RUNTIME(return allocate(address, bytes, Space::kPinned));
}
EXPORT Status hipHostFree(Address address) { RUNTIME(return release(address)); }
EXPORT Status hipMemsetD8Async(Address to, unsigned char value, std::size_t bytes, Handle stream) {
  RUNTIME(return fill(to, value, bytes, stream));
}
EXPORT Status hipMemcpyDtoDAsync(Address to, Address from, std::size_t bytes, Handle stream) {
  RUNTIME(return copy_on_device(to, from, bytes, stream));
}

EXPORT Status hipModuleLoadData(Module** module, const void* image) {
  RUNTIME(return load_module(module, image));
}
EXPORT Status hipModuleUnload(Module* module) { RUNTIME(return unload_module(module)); }
EXPORT Status hipModuleGetFunction(const Kernel** kernel, Module* module, const char* name) {
  RUNTIME(return find_function(kernel, module, name));
}
EXPORT Status hipFuncGetAttribute(int* value, int attribute, const Kernel*) {
  return function_attribute(value, attribute);
}
EXPORT Status hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Address, int, std::size_t) {
  return give(blocks, 2);
}
EXPORT Status hipOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Address, std::size_t, int) {
  *threads = 256;
  return give(blocks, 2 * kMultiprocessors);
}
EXPORT Status hipModuleLaunchKernel(const Kernel* kernel, unsigned, unsigned, unsigned, unsigned, unsigned,
                                    unsigned, unsigned, Handle stream, void** arguments, void**) {
  RUNTIME(return launch(kernel, arguments, stream));
}

EXPORT const void* __hipRegisterFatBinary(const void* binary) { return binary; }
EXPORT void __hipUnregisterFatBinary(const void*) {}
EXPORT void __hipRegisterFunction(const void*, Address function, char*, const char* mangled_name) {
  const std::scoped_lock lock(state().mutex);
  registered_names[function] = mangled_name;
}
EXPORT Status hipLaunchKernel(Address function, Dim3, Dim3, void** arguments, std::size_t, Handle stream) {
  RUNTIME(return launch(registered_kernel(function), arguments, stream));
}
