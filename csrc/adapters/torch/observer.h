// Turns the begins and ends that PyTorch reports on one thread into calls of the core.
#pragma once

#include <c10/util/ScopeExit.h>

#include <memory>
#include <unordered_set>

#include "evidence.h"
#include "forward_contexts.h"
#include "loops.h"
#include "op_specs.h"
#include "operands.h"
#include "opprof_repeats.h"
#include "paths.h"
#include "rerun.h"
#include "signature.h"
#include "sources.h"

namespace opprof::pytorch {

// Set once the process is known to use a GPU.
inline std::atomic<bool> uses_gpu = false;
inline std::atomic<bool> uses_gpu_collectives = false;

enum class Phase : uint8_t { kForward, kBackward, kOptimizer };

// Which of the calls inside a call get rows.
enum class Children : uint8_t {
  kRecorded,
  kOnlyWork,   // not views and allocations, which would make a kernel a relay
  kOnlyHooks,  // those of a hook that packs saved tensors
  kHidden,
};

// All that a thread's frames and open ranges decide.
struct Location {
  Position position;
  const Origin* origin;
  uint32_t stack;
};

struct KnownCall {
  opprof_known_call call;
  Children children;
  bool is_large;  // enough to have evidence
  bool reads_whole;
  bool has_small_results;
  uint8_t repeats;
};

// A call that has begun and not ended.
struct OpenCall {
  const void* token = nullptr;
  const OpSpec* spec = nullptr;
  opprof_call* handle = nullptr;
  int exceptions = 0;  // in flight when it began
  Children children = Children::kHidden;

  bool is_repeat = false;  // then `repeat` times it, and `handle` is null
  bool is_large = false;
  bool reads_whole = false;   // its operands, as a product does and a gather does not
  bool has_evidence = false;  // that a repeat of it would have to add too
  bool waited_for_gil = false;
  unsigned long gil_switches = 0;

  Frames frames{};
  Location location{};  // the thread's own, also in the backward pass
  opprof_place place{};
  ForwardContext context;  // what it is recorded under, and what the nodes that it makes inherit
  Phase phase = Phase::kForward;
  opprof_labels labels = 0;
  const OpenCall* outer_node = nullptr;  // for an autograd node

  opprof_subscope subscope() const { return context.path != nullptr ? context.path->subscope : 0; }
  opprof_source source() const { return location.origin != nullptr ? location.origin->source : 0; }

  uint64_t vetting = 0;  // its key among the vetted calls, while no kernel in Python has run below it
  uint64_t key = 0;      // among the known calls; 0 if it cannot be one
  Signature signature;
  opprof_repeat repeat{};

  // The rest is only for a call that is described.
  bool has_small_results = false;  // as it had last time
  bool depends_on_values = false;  // it or a call inside it does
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
  void locate(Place& place);
  RunningOp running() const;

 private:
  OpenCall& next_call(const void* token, const OpSpec& spec);
  bool is_hidden(const at::RecordFunction& function);
  void begin_node(const at::RecordFunction& function, const OpSpec& spec);
  bool open_function(OpenCall& call, bool is_node);
  bool open(OpenCall& call, unsigned timing, const std::optional<c10::Device>& gpu);
  void start(OpenCall& call);
  void pop();
  unsigned long gil_switches() const { return __atomic_load_n(host_.gil_switches, __ATOMIC_RELAXED); }

  // operators.cpp
  void begin_operator(const at::RecordFunction& function, const OpSpec& spec);
  void begin_uncached(OpenCall& call, const at::RecordFunction& function,
                      c10::ArrayRef<c10::IValue> arguments);
  bool is_vetted(OpenCall& call, c10::ArrayRef<c10::IValue> arguments);

  // repeats.cpp
  uint64_t key_of(const OpenCall& call, const c10::impl::LocalDispatchKeySet& keys) const;
  bool begin_repeat(OpenCall& call, const at::RecordFunction& function);
  void end_repeat(OpenCall& call, c10::ArrayRef<c10::IValue> results, bool failed);
  void remember(const OpenCall& call, const opprof_work& work, const opprof_known_call& recorded,
                bool had_children);

  // locations.cpp
  bool look_around();
  void locate(OpenCall& call);
  void find_location(OpenCall& call);
  [[gnu::noinline]] Location learn_location(uint64_t key);
  void follow_node(OpenCall& call);
  static opprof_labels labels_of(const OpenCall& call, Stage stage);
  void note_model(OpenCall& call, const at::RecordFunction& function, c10::ArrayRef<c10::IValue> arguments);
  Stage stage_of(const OpenCall& call) const;
  static void note_forward_context(const at::RecordFunction& function, const OpenCall& located);
  void inherit(OpenCall& node, const at::RecordFunction& function);

  // record.cpp
  void record(OpenCall& call, c10::ArrayRef<c10::IValue> results, bool failed);
  void describe(OpenCall& call, c10::ArrayRef<c10::IValue> results, opprof_aten_cost& cost,
                opprof_work& work);

  const Host host_;
  std::vector<std::unique_ptr<OpenCall>> calls_;  // kept for the next call at the same depth
  size_t depth_ = 0;
  const OpenCall* node_ = nullptr;
  opprof_surroundings around_{};  // of the latest call
  bool is_locating_ = false;
  uint32_t cached_epoch_ = 0;
  uint32_t line_of_large_result_ = UINT32_MAX;
  SequenceCache<Location> locations_;
  SequenceCache<KnownCall> known_calls_;
  OpSpecs specs_;
  Paths paths_;
  ModelCalls models_;
  Evidence evidence_;
  Sources sources_;
  Loops loops_;
  std::unordered_set<uint64_t> vetted_;  // calls that were seen to reach no kernel in Python
};

}  // namespace opprof::pytorch
