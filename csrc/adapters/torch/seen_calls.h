// A program makes the same small call again and again. Remembering its figures spares the cost model.
#pragma once

#include <memory>

#include "signature.h"

namespace opprof::pytorch {

struct SeenCall {
  Signature signature;  // of the arguments, and then the results
  size_t argument_words = 0;
  Operands operands;
  opprof_work work{};  // its shape points into `operands`, or at `mnk`
  std::array<int64_t, 4> mnk{};
};

// One thread's. A newer call takes the place of an older one.
class SeenCalls {
 public:
  using Slot = std::unique_ptr<SeenCall>;

  Slot& slot_for(const Signature& arguments) { return slots_[arguments.hash() % slots_.size()]; }

  static bool holds(const Slot& slot, const Signature& arguments) {
    return slot && slot->argument_words == arguments.size() && arguments.agrees_with(slot->signature, 0);
  }

 private:
  std::array<Slot, 512> slots_;
};

}  // namespace opprof::pytorch
