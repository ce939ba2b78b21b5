// The line, layers and phase of a call. In the backward pass they are those of the forward op.
#include "observer.h"

namespace opprof::pytorch {
namespace {

[[gnu::noinline]] opprof_labels define_labels(const Path* path, Phase phase, Stage stage) {
  constexpr std::array kPhases{"forward", "backward", "optimizer"};
  opprof_labels labels = opprof_define_labels(0, "phase", kPhases.at(static_cast<size_t>(phase)));
  if (stage != Stage::kNone)
    labels = opprof_define_labels(labels, "stage", stage == Stage::kDecode ? "decode" : "prefill");
  if (path != nullptr && path->layer != nullptr)
    labels = opprof_define_labels(labels, "module", path->layer->class_name);
  return labels;
}

}  // namespace

opprof_labels Observer::labels_of(const OpenCall& call, Stage stage) {
  static LabelsCache outside_layers;
  const Path* const path = call.context.path;
  const size_t at = (3 * static_cast<size_t>(call.phase)) + static_cast<size_t>(stage);
  auto& cell = (path != nullptr ? path->labels : outside_layers)[at];
  opprof_labels labels = cell.load(std::memory_order_relaxed);
  if (labels == 0) cell.store(labels = define_labels(path, call.phase, stage), std::memory_order_relaxed);
  return labels;
}

// For a call that is no operator, and so does not move the model on.
Stage Observer::stage_of(const OpenCall& call) const {
  return call.location.position.model != nullptr && call.phase == Phase::kForward ? models_.stage()
                                                                                  : Stage::kNone;
}

void Observer::note_model(OpenCall& call, const at::RecordFunction& function,
                          c10::ArrayRef<c10::IValue> arguments) {
  const Layer* const model = node_ == nullptr ? call.location.position.model : nullptr;
  models_.note_op(model != nullptr ? model->name : nullptr, function.seqNr());
  if (call.spec->watch != Watch::kNo)
    models_.note_call(call.spec->watch, function.name(), arguments, call.context.stack);
  call.labels = labels_of(call, models_.stage());
}

RunningOp Observer::running() const {
  if (depth_ == 0) return {};
  const OpenCall& call = *calls_[depth_ - 1];
  const Path* const path = call.context.path;
  return {call.spec->op,
          {call.place.epoch, call.context.stack, call.place.scope},
          call.subscope(),
          path != nullptr && path->layer != nullptr,
          call.phase == Phase::kBackward,
          call.phase == Phase::kOptimizer};
}

bool Observer::look_around() {
  if (is_locating_) return false;
  opprof_look_around(&around_);
  if (around_.epoch != 0 && around_.epoch != cached_epoch_) {
    cached_epoch_ = around_.epoch;
    locations_.clear();
    known_calls_.clear();
  }
  return around_.epoch != 0;
}

Location Observer::learn_location(uint64_t key) {
  // Naming a layer may run a finalizer, whose ops get no rows.
  is_locating_ = true;
  const auto done = c10::make_scope_exit([this] { is_locating_ = false; });
  return locations_.put(key, {paths_.position(host_.running_layers()), host_.origin(), opprof_here().stack});
}

void Observer::find_location(OpenCall& call) {
  // While an operator runs, the frames that called it stand still.
  const OpenCall* const outer = depth_ > 0 ? calls_[depth_ - 1].get() : nullptr;
  const bool may_share = outer != nullptr && outer->spec->role == Role::kOperator;
  const Frames frames = host_.frames(may_share ? outer->frames.innermost : this);
  const uint64_t ranges = paths_.hash_of_ranges();
  const bool has_same_frames = may_share && frames.innermost == outer->frames.innermost;
  call.frames = has_same_frames ? outer->frames : frames;
  const uint64_t key = mix(call.frames.hash + around_.stack_depth, ranges);
  const Location* const known = locations_.find(key);
  call.location = known != nullptr ? *known : learn_location(key);
}

// After look_around, and before the call is counted in `depth_`.
void Observer::locate(OpenCall& call) {
  find_location(call);
  const Position& position = call.location.position;
  call.place = {around_.epoch, call.location.stack, around_.scope};
  call.context = {position.path, position.outer_steps, call.place.stack};
  call.phase = position.is_in_optimizer ? Phase::kOptimizer : Phase::kForward;
  if (node_ != nullptr) follow_node(call);
  if (call.location.origin != nullptr)
    call.context.path = paths_.with_layers(call.context.path, call.location.origin->layers);
}

void Observer::follow_node(OpenCall& call) {
  const Position& nodes = node_->location.position;
  // A hook, a custom function or a recomputed layer has a line or layers of its own.
  if (call.phase == Phase::kForward || nodes.is_in_optimizer) call.phase = Phase::kBackward;
  if (call.place.stack == node_->place.stack) call.context.stack = node_->context.stack;
  if (call.location.position.layers > nodes.layers) return;
  call.context.path = paths_.with_later_ranges(node_->context.path, nodes.ranges);
  call.context.outer_steps = node_->context.outer_steps;
}

void Observer::locate(Place& place) {
  if ((depth_ > 0 && calls_[depth_ - 1]->children == Children::kHidden) || !look_around()) return;
  OpenCall& call = next_call(nullptr, specs_.named(kCompilation));
  locate(call);
  place = {opprof_scope_below(around_.scope, call.subscope()), labels_of(call, stage_of(call))};
}

// For the autograd node that `function` may make.
void Observer::note_forward_context(const at::RecordFunction& function, const OpenCall& located) {
  if (function.seqNr() < 0) return;
  forward_contexts.note({at::RecordFunction::currentThreadId(), function.seqNr(), located.place.epoch},
                        located.context);
}

void Observer::inherit(OpenCall& node, const at::RecordFunction& function) {
  const auto forward =
      forward_contexts.find({function.forwardThreadId(), function.seqNr(), node.place.epoch});
  if (!forward || function.seqNr() < 0) return;
  node.context.stack = forward->stack;
  node.context.path = paths_.graft(node.location.position, forward->path, forward->outer_steps);
}

}  // namespace opprof::pytorch
