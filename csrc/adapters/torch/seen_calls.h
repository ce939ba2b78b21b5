// A program makes the same small call again and again. Caching its figures spares the cost model.
#pragma once

#include <memory>

#include "opprof_evidence.h"
#include "opprof_slot_table.hpp"
#include "signature.h"

namespace opprof::pytorch {

struct SeenCall {
  Signature signature;
  Operands operands;
  opprof_work work{};  // its shape points into `operands`, or at `mnk`
  std::array<int64_t, 4> mnk{};
};

// One thread's. Only an op that hides the calls inside it is cached, so an entry lasts until its call ends.
class SeenCalls {
 public:
  SeenCall* find(const Signature& signature) {
    if (signature.is_empty()) return nullptr;
    SeenCall* const seen = slots_.slot_for(signature).get();
    return seen != nullptr && signature.has_arguments_of(seen->signature) ? seen : nullptr;
  }

  // Takes `operands`. Larger calls are not cached: their evidence depends on what came before them.
  void remember(Signature& signature, c10::ArrayRef<c10::IValue> results, Operands& operands,
                const opprof_work& work) {
    if (signature.is_empty() || work.bytes_in + work.bytes_out >= evidence::kLeastCallBytes ||
        !signature.read_results(results)) {
      return;
    }
    std::unique_ptr<SeenCall>& seen = slots_.slot_for(signature);
    if (!seen) seen = std::make_unique<SeenCall>();
    seen->signature = signature;
    std::swap(seen->operands, operands);
    seen->work = work;
    if (work.is_mnk == 0) return;
    std::copy_n(work.dims, work.rank, seen->mnk.begin());
    seen->work.dims = seen->mnk.data();
  }

  // For a call that was found here and then ended otherwise. PyTorch has let its arguments go by now, so
  // `operands` get the entry's. The signature is cleared.
  void evict(Signature& signature, Operands& operands) {
    const std::unique_ptr<SeenCall> seen = std::move(slots_.slot_for(signature));
    std::swap(operands, seen->operands);
    operands.reuse_arguments(signature.addresses());
    signature.clear();
  }

 private:
  SlotTable<std::unique_ptr<SeenCall>, 512> slots_;
};

}  // namespace opprof::pytorch
