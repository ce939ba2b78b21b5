// The line, layers and phase of a call. In the backward pass they are those of the forward op.
#include "observer.h"

namespace opprof::pytorch {

void Observer::locate(OpenCall& call) {
  call.place = opprof_here();
  call.position = paths_.position(host_.running_layers());
  call.context = {call.position.path, static_cast<uint32_t>(call.position.outer_steps), call.place.stack};
  call.phase = call.position.is_in_optimizer ? Phase::kOptimizer : Phase::kForward;
  if (node_ == nullptr) return;
  // A hook, a custom function or a recomputed layer has a line or layers of its own.
  if (call.phase == Phase::kForward || node_->position.is_in_optimizer) call.phase = Phase::kBackward;
  if (call.place.stack == node_->place.stack) call.context.stack = node_->context.stack;
  if (call.position.layers > node_->position.layers) return;
  call.context.path = paths_.with_later_ranges(node_->context.path, node_->position.ranges);
  call.context.outer_steps = node_->context.outer_steps;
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
  node.context.path = paths_.graft(node.position, forward->path, forward->outer_steps);
}

}  // namespace opprof::pytorch
