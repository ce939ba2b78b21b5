// Turns the begins and ends that PyTorch reports on one thread into calls of the core.
#pragma once

#include <memory>

#include "evidence.h"
#include "loops.h"
#include "op_specs.h"
#include "operands.h"
#include "origins.h"
#include "paths.h"
#include "rerun.h"
#include "seen_calls.h"

namespace opprof::pytorch {

// Set once the process is known to use a GPU.
inline std::atomic<bool> uses_gpu = false;

enum class Phase : uint8_t { kForward, kBackward, kOptimizer };

// A call that has begun and not ended.
struct OpenCall {
  const void* token = nullptr;
  const OpSpec* spec = nullptr;
  opprof_call* call = nullptr;
  Operands operands;
  std::optional<Rerun> rerun;
  c10::IValue indices;  // the cache model reads them after TorchScript has let them go

  // For a call that may be remembered. If it `is_seen`, `operands` have not been read.
  SeenCalls::Slot* slot = nullptr;
  Signature signature;

  // For an autograd node: the thread's own position, and the node around it.
  Position position;
  const OpenCall* outer_node = nullptr;

  ForwardContext origin;  // what it is recorded under, and what the nodes that it makes inherit
  opprof_place place{};
  int exceptions = 0;  // in flight when it began
  Phase phase = Phase::kForward;
  uint8_t once = OPPROF_ONCE_DEFAULT;
  std::optional<bool> copies_to_host;  // if it copies between the host and a GPU
  bool owns_work = false;
  bool may_pack = false;  // a hook for saved tensors may run inside it
  bool is_timed_where_it_runs = true;
  bool is_seen = false;
  bool wants_loops = false;
};

class Observer {
 public:
  explicit Observer(const Host& host) : host_(host) {}

  void begin(const at::RecordFunction& function);
  void begin(const void* token, const char* name);
  void end(const void* token, c10::ArrayRef<c10::IValue> results, bool failed);
  std::shared_ptr<Range> open_range(const char* name);

 private:
  OpenCall& next_frame(const void* token, const OpSpec& spec);
  void begin_operator(const at::RecordFunction& function, const OpSpec& spec);
  bool is_hidden(const at::RecordFunction& function);
  bool recognise(OpenCall& frame, c10::ArrayRef<c10::IValue> arguments);
  void begin_plainly(OpenCall& frame, const at::RecordFunction& function);
  void begin_node(const at::RecordFunction& function, const OpSpec& spec);
  bool open_function(OpenCall& frame, bool is_node);
  bool open(OpenCall& frame, unsigned how, const std::optional<c10::Device>& gpu);
  void locate(OpenCall& frame);
  void inherit(OpenCall& node, const at::RecordFunction& function);
  void record(OpenCall& frame, c10::ArrayRef<c10::IValue> results, bool failed);
  void describe(OpenCall& frame, c10::ArrayRef<c10::IValue> results, opprof_aten_cost& cost,
                opprof_work& work);
  void pop();

  const Host& host_;
  OpSpecs specs_;
  Paths paths_;
  Evidence evidence_;
  Loops loops_;
  SeenCalls seen_;
  std::vector<std::unique_ptr<OpenCall>> frames_;  // kept for the next call at the same depth
  size_t depth_ = 0;
  const OpenCall* node_ = nullptr;
};

}  // namespace opprof::pytorch
