// What the adapter assumes of ggml's structures, so that it builds without ggml's headers.
// Library::open checks it against the running ggml, and tests/adapters/ggml/layout_check.cpp against the
// headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace opprof::ggml {

struct Backend;
struct BackendDevice;
struct Buffer;
struct Context;
struct GgufHeader;
struct Graph;
struct Scheduler;

constexpr int kSuccess = 0;
constexpr int kTypeF16 = 1;
constexpr int kTypeI32 = 26;
constexpr int32_t kFlagInput = 1;
constexpr int32_t kFlagCompute = 16;
constexpr int kUsageWeights = 1;
constexpr int kUsageCompute = 2;
constexpr int kGgufUint16 = 2;
constexpr int kGgufUint32 = 4;
constexpr int kGgufString = 8;
constexpr size_t kMostThreads = 512;

struct Tensor {
  int32_t type;
  Buffer* buffer;
  std::array<int64_t, 4> ne;  // elements on each axis, the fastest first
  std::array<size_t, 4> nb;   // strides in bytes
  int32_t op;
  std::array<int32_t, 16> op_params;
  int32_t flags;
  std::array<Tensor*, 10> src;
  Tensor* view_src;
  size_t view_offs;
  void* data;
  char name;  // its first character: the length is a build option

  int64_t elements() const { return ne[0] * ne[1] * ne[2] * ne[3]; }
};

// The start of what each thread is given for a node.
struct ComputeParams {
  int ith;
  int nth;
};

struct InitParams {
  size_t mem_size;
  void* mem_buffer;
  bool no_alloc;
};

struct GgufParams {
  bool no_alloc;
  Context** ctx;
};

// Room for a graph that is returned by value. The callee fills as much of it as it needs.
struct GraphView {
  alignas(16) std::array<std::byte, 1024> bytes;

  Graph* get() { return reinterpret_cast<Graph*>(this); }
};

using EvalCallback = bool (*)(Tensor* node, bool is_asking, void* data);

}  // namespace opprof::ggml
