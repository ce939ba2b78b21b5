// Follows one thread's calls of whole models: whether they read a prompt or decode, and the graphs that they
// record.
#pragma once

#include <ATen/core/ivalue.h>

#include <atomic>
#include <string_view>

#include "model_link.h"
#include "opprof_models.h"

namespace opprof::pytorch {

inline std::atomic<const ModelHost*> model_host = nullptr;
inline std::atomic<bool> tries_fixes = false;

enum class Stage : uint8_t { kNone, kPrefill, kDecode };

// Why an op's arguments are wanted.
enum class Watch : uint8_t { kNo, kEmbedding, kSpecimen, kProduct };

Watch watch_of(std::string_view name);

// The innermost open call of this thread, as it will be recorded. All zero if there is none.
struct RunningOp {
  opprof_op op = 0;
  opprof_place place{};
  opprof_subscope subscope = 0;
  bool is_in_layer = false;
  bool is_backward = false;
  bool is_optimizer = false;
};

// It takes no GIL and no lock, so an allocator may call it.
RunningOp running_op() noexcept;

// Whether its sizes and its storage can be read, and with no call into Python.
bool is_plain_tensor(const at::Tensor& tensor);

// A training step may begin here. It has no effect once the thread's first one has begun.
void note_step_may_begin();
void note_model_entered();
// The next optimiser step is a new one, even if no autograd node is made before it.
void note_graph_replay();
// True between an optimiser's ops too.
bool is_in_optimizer_step();

// Keeps the shapes and strides of a call, from which a finding can tell its cause and try its fix.
void note_specimen(const char* name, c10::ArrayRef<c10::IValue> arguments, uint32_t stack);

class ModelCalls {
 public:
  // `model` is the lasting name of the outermost layer: null outside layers, and in the backward pass.
  // `sequence` is the number of the next autograd node, or negative while none is made.
  void note_op(const char* model, int64_t sequence) {
    if (model != model_) enter(model);
    if (sequence > sequence_ && model != nullptr) note_nodes(sequence);
  }

  // After note_op.
  void note_call(Watch watch, const char* name, c10::ArrayRef<c10::IValue> arguments, uint32_t stack) {
    if (watch == Watch::kEmbedding) return note_embedding(arguments);
    if (watch == Watch::kSpecimen || tries_fixes.load(std::memory_order_relaxed))
      note_specimen(name, arguments, stack);
  }

  Stage stage() const { return stage_; }

 private:
  // One call of a model on a batch of token sequences.
  struct Pass {
    const char* model = nullptr;
    const void* table = nullptr;
    int64_t vocabulary = 0;
    int64_t batch = 0;
    int64_t length = 0;
    Stage stage = Stage::kNone;
    uint32_t epoch = 0;
    int64_t began_ns = 0;
    // Of the first sequence, on the CPU: all its tokens, and all but its first.
    uint64_t hash = 0;
    uint64_t tail_hash = 0;
  };

  void enter(const char* model);
  void note_nodes(int64_t sequence);
  void note_embedding(c10::ArrayRef<c10::IValue> arguments);
  bool continues(Pass& pass, const at::Tensor& tokens) const;

  const char* model_ = nullptr;
  Stage stage_ = Stage::kNone;
  Pass pass_;

  int64_t sequence_ = -1;
  const char* nodes_model_ = nullptr;
  int64_t unreported_nodes_ = 0;
  ModelMode mode_;
  uint32_t mode_epoch_ = 0;  // 0 until the mode of this call is known
};

}  // namespace opprof::pytorch
