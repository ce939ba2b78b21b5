// What the CUDA and HIP front ends share.
#pragma once

#include <string_view>

#include "simulator.h"

#ifdef SIMULATE_HIP
#define API(name) hip##name
#else
#define API(name) cuda##name
#endif

namespace sim {

struct Dim3 {
  unsigned x, y, z;
};

inline bool is_device(int device) { return device >= 0 && device < kDeviceCount; }

// The runtime API starts the driver and binds a context by itself, and keeps an error until it is read.
template <typename Body>
Status runtime_call(const char* api, Body body, bool binds_context = true) {
  const std::scoped_lock lock(state().mutex);
  Thread& thread = this_thread();
  thread.api = api;
  state().initialized = true;
  if (binds_context && thread.device == kNoContext) thread.device = 0;
  const Status status = body();
  if (binds_context) state().has_context[thread.device] = true;
  if (status != kSuccess && status != kNotReady) thread.last_error = status;
  return status;
}

#define RUNTIME(...) return sim::runtime_call(__func__, [&]() -> sim::Status { __VA_ARGS__; })
// Questions about a device bind no context: a thread can know its device and still get error 201.
#define RUNTIME_QUERY(...) return sim::runtime_call(__func__, [&]() -> sim::Status { __VA_ARGS__; }, false)

template <typename T, typename Value>
Status give(T* out, Value value) {
  if (!out) return kInvalidValue;
  *out = value;
  return kSuccess;
}

// devices.cpp
Status device_count(int* count);
Status device_name(char* name, int length, int device);
Status device_attribute(int* value, int attribute, int device);
Status device_memory(std::size_t* bytes, int device);
Status device_properties(void* properties, int device);
Status function_attribute(int* value, int attribute);

// The compiled code of one module. cuda_modules.cpp reads cubins; hip_modules.cpp reads source text.
struct Module;
Status load_module(Module** module, const void* image);
Status find_function(const Kernel** kernel, Module* module, const char* name);
Status unload_module(Module* module);

}  // namespace sim
