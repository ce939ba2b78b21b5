// Turns the begins and ends that PyTorch reports on one thread into calls of the core.
#pragma once

#include <memory>

#include "evidence.h"
#include "forward_contexts.h"
#include "loops.h"
#include "op_specs.h"
#include "operands.h"
#include "paths.h"
#include "rerun.h"
#include "seen_calls.h"

namespace opprof::pytorch {

// Set once the process is known to use a GPU.
inline std::atomic<bool> uses_gpu = false;

enum class Phase : uint8_t { kForward, kBackward, kOptimizer };

// Which of the calls inside a call get rows. kOnlyHooks: those of a hook that packs saved tensors.
enum class Children : uint8_t { kRecorded, kOnlyHooks, kHidden };

// A call that has begun and not ended.
struct OpenCall {
  const void* token = nullptr;
  const OpSpec* spec = nullptr;
  opprof_call* handle = nullptr;
  int exceptions = 0;  // in flight when it began
  Children children = Children::kHidden;

  opprof_place place{};
  ForwardContext context;  // what it is recorded under, and what the nodes that it makes inherit
  Phase phase = Phase::kForward;
  // For an autograd node: the thread's own position, and the node around it.
  Position position;
  const OpenCall* outer_node = nullptr;

  Signature signature;       // empty if the call cannot be cached
  SeenCall* seen = nullptr;  // an earlier call with that signature; the members below are then unused

  Operands operands;
  std::optional<Rerun> rerun;
  uint8_t once = OPPROF_ONCE_DEFAULT;
  c10::IValue indices;  // the cache model reads them after TorchScript has let them go
  struct {
    bool has_own_time = true;  // false if the time is only the launch's, or holds other work too
    std::optional<bool> copies_to_host;
  } gpu;
};

class Observer {
 public:
  explicit Observer(const Host& host) : host_(host) {}

  void begin(const at::RecordFunction& function);
  void begin(const void* token, const char* name);
  void end(const void* token, c10::ArrayRef<c10::IValue> results, bool failed);
  std::shared_ptr<Range> open_range(const char* name);

 private:
  OpenCall& next_call(const void* token, const OpSpec& spec);
  bool is_hidden(const at::RecordFunction& function);
  void begin_node(const at::RecordFunction& function, const OpSpec& spec);
  bool open_function(OpenCall& call, bool is_node);
  bool open(OpenCall& call, unsigned timing, const std::optional<c10::Device>& gpu);
  void pop();

  // operators.cpp
  void begin_operator(const at::RecordFunction& function, const OpSpec& spec);
  void begin_uncached(OpenCall& call, const at::RecordFunction& function,
                      c10::ArrayRef<c10::IValue> arguments);

  // locations.cpp
  void locate(OpenCall& call);
  static void note_forward_context(const at::RecordFunction& function, const OpenCall& located);
  void inherit(OpenCall& node, const at::RecordFunction& function);

  // record.cpp
  void record(OpenCall& call, c10::ArrayRef<c10::IValue> results, bool failed);
  void describe(OpenCall& call, c10::ArrayRef<c10::IValue> results, opprof_aten_cost& cost,
                opprof_work& work);

  const Host& host_;
  OpSpecs specs_;
  Paths paths_;
  Evidence evidence_;
  Loops loops_;
  SeenCalls seen_;
  std::vector<std::unique_ptr<OpenCall>> calls_;  // kept for the next call at the same depth
  size_t depth_ = 0;
  const OpenCall* node_ = nullptr;
};

}  // namespace opprof::pytorch
