#pragma once

#include "core/records/key.h"
#include "costs/cost.h"

namespace opprof {

// An adapter's account of a call that has ended.
struct Description {
  OpId op = 0;
  Dtypes dtypes;
  Layout layout = Layout::kUnknown;
  StackId stack = 0;
  ScopeId scope = 0;
  LabelsId labels = 0;
  Shape shape;
  Cost cost;  // unknown for a relay
  NoRerunReason once = NoRerunReason::kNo;
  bool is_relay = false;
  bool assists = false;  // in an op that another thread records
  bool failed = false;
  bool gil_was_taken = false;  // by another thread, during the call

  Key key(DeviceId device, bool with_shape) const {
    const auto trait_if = [](bool condition, Key::Trait trait) { return condition ? unsigned{trait} : 0U; };
    Key key;
    key.shape_hash = with_shape && shape.rank >= 0 ? shape.hash() : 0;
    key.dtypes = dtypes;
    key.op = op;
    key.stack = stack;
    key.scope = scope;
    key.labels = labels;
    key.device = device;
    key.size_bits = static_cast<uint8_t>(
        bit_width(static_cast<uint64_t>(cost.known_bytes_in() + cost.known_bytes_out())));
    key.once = once;
    key.traits = static_cast<uint8_t>(
        trait_if(layout == Layout::kContiguous, Key::kContiguous) |
        trait_if(layout == Layout::kStrided, Key::kStrided) | trait_if(is_relay, Key::kRelay) |
        trait_if(cost.has_bytes_in(), Key::kHasBytesIn) | trait_if(cost.has_bytes_out(), Key::kHasBytesOut) |
        trait_if(cost.has_flops(), Key::kHasFlops) | trait_if(assists, Key::kAssists));
    return key;
  }
};

}  // namespace opprof
