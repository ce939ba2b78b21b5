#include "model_calls.h"

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>

namespace opprof::pytorch {
namespace {

// Nodes are reported in lots, since that takes a lock and may take the GIL.
constexpr int64_t kNodesInLot = 16;

// 0 if the tokens cannot be read without waiting for a device or running Python.
uint64_t hash_of_tokens(const at::Tensor& tokens, int64_t begin, int64_t end) {
  if (!tokens.is_cpu() || tokens.scalar_type() != c10::kLong || end <= begin) return 0;
  const auto* const first = static_cast<const int64_t*>(tokens.const_data_ptr());
  const int64_t stride = tokens.strides()[1];
  uint64_t hash = 1;
  for (int64_t at = begin; at < end; ++at)
    hash = (hash + static_cast<uint64_t>(first[at * stride])) * 0x9E3779B97F4A7C15;
  return hash | 1U;
}

}  // namespace

Watch watch_of(std::string_view name) {
  const auto is_among = [name](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (name == "aten::embedding") return Watch::kEmbedding;
  if (is_among({"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"})) return Watch::kProduct;
  return is_among({"aten::convolution", "aten::native_batch_norm", "aten::max_pool2d_with_indices",
                   "aten::_scaled_dot_product_attention_math"})
             ? Watch::kSpecimen
             : Watch::kNo;
}

void ModelCalls::enter(const char* model) {
  if (model != nullptr) note_model_entered();
  model_ = model;
  stage_ = Stage::kNone;
  sequence_ = -1;
  mode_epoch_ = 0;
}

void ModelCalls::note_nodes(int64_t sequence) {
  const int64_t before = std::exchange(sequence_, sequence);
  if (before < 0) return note_step_may_begin();
  if (std::exchange(nodes_model_, model_) != model_) unreported_nodes_ = 0;
  // At most one: others were made during a pause.
  if (++unreported_nodes_ < kNodesInLot) return;
  const ModelHost* const host = model_host.load();
  if (host == nullptr) return;
  // Two sessions may meet with no op between a model's calls.
  if (const uint32_t epoch = opprof_epoch(); std::exchange(mode_epoch_, epoch) != epoch) {
    mode_ = host->running_mode();
    note_step_may_begin();
  }
  opprof_add_graph_nodes(model_, mode_.is_training ? 1 : 0, mode_.callers_stack,
                         std::exchange(unreported_nodes_, 0));
}

// A pass begins when a model looks its tokens up. It is timed up to the next, so choosing a token counts.
void ModelCalls::note_embedding(c10::ArrayRef<c10::IValue> arguments) {
  if (model_ == nullptr) return;
  const at::Tensor& table = arguments[0].toTensor();
  const at::Tensor& tokens = arguments[1].toTensor();
  if (!is_plain_tensor(table) || !is_plain_tensor(tokens) || table.dim() != 2 || tokens.dim() != 2) return;
  Pass pass{.model = model_,
            .table = table.storage().unsafeGetStorageImpl(),
            .vocabulary = table.sizes()[0],
            .batch = tokens.sizes()[0],
            .length = tokens.sizes()[1],
            .epoch = opprof_epoch()};
  if (pass.epoch != pass_.epoch) pass_ = {};
  // Positions and token types have smaller tables.
  if (stage_ != Stage::kNone && pass.table != pass_.table && pass.vocabulary <= pass_.vocabulary) return;
  // A recommender looks up a history and then one item, in one call.
  const bool is_same_call = stage_ == Stage::kPrefill && pass.table == pass_.table && pass.length == 1;
  if (c10::GradMode::is_enabled() || tokens.numel() == 0 || is_same_call) {
    pass_ = {};
    stage_ = Stage::kNone;
    return;
  }
  pass.began_ns = opprof_program_ns();
  if (continues(pass, tokens)) {
    const int64_t wall_ns = pass.began_ns - pass_.began_ns;
    if (pass_.stage == Stage::kPrefill) {
      opprof_add_prefill(pass_.model, pass_.batch * pass_.length, wall_ns);
      opprof_add_decoding(model_, pass.batch, 0, 0);
    } else {
      opprof_add_decoding(model_, pass.batch, pass_.batch, wall_ns);
    }
    pass.stage = Stage::kDecode;
  } else if (pass.length > 1) {
    // It is known to be a prefill only once decoding follows. If none ever does, the label is taken off.
    pass.stage = Stage::kPrefill;
  }
  pass_ = pass;
  stage_ = pass.stage;
}

// With a cache of keys and values, decoding reads one token of each sequence. Without, it reads them all
// again, and one more.
bool ModelCalls::continues(Pass& pass, const at::Tensor& tokens) const {
  pass.hash = hash_of_tokens(tokens, 0, pass.length);
  pass.tail_hash = hash_of_tokens(tokens, 1, pass.length);
  if (pass_.stage == Stage::kNone || pass.table != pass_.table) return false;
  // Beam search widens the batch after an encoder. Later, sequences may end or join.
  if (pass_.stage == Stage::kPrefill && pass.batch % pass_.batch != 0) return false;
  if (pass.length == 1) return true;
  const uint64_t head_hash = hash_of_tokens(tokens, 0, pass.length - 1);
  // A window that slides is no proof by itself: a text is also scored that way.
  return head_hash != 0 &&
         (head_hash == pass_.hash || (head_hash == pass_.tail_hash && pass_.stage == Stage::kDecode));
}

}  // namespace opprof::pytorch
