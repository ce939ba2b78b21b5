// An engine repeats the same calls, so their records are cached by signature and no key is built.
#pragma once

#include <cstring>

#include "api/boundary.h"

namespace opprof::api {

struct SeenWork {
  // Everything that the record of a plain call with no shape depends on.
  class Signature {
   public:
    Signature() = default;

    [[gnu::always_inline]] Signature(const opprof_work& work, const Cost& cost, StackId stack, ScopeId scope,
                                     const ThreadState& thread)
        : table_id_(thread.table_id()),
          op_and_labels_(work.op | (uint64_t{work.labels} << 32U)),
          source_and_subscope_(work.source | (uint64_t{work.subscope} << 32U)),
          stack_and_scope_(stack | (uint64_t{scope} << 32U)) {
      std::memcpy(&dtypes_, work.dtypes, sizeof(dtypes_));
      const Options& options = thread.session().options();
      const auto bit = [](bool is_set, unsigned position) {
        return static_cast<uint64_t>(is_set) << position;
      };
      traits_ = bit_width(static_cast<uint64_t>(cost.known_bytes_in() + cost.known_bytes_out())) |
                (uint64_t{work.layout} << 8U) | (uint64_t{work.once} << 16U) | bit(cost.has_bytes_in(), 24) |
                bit(cost.has_bytes_out(), 25) | bit(cost.has_flops(), 26) |
                bit(options.wants_extra_runs(), 27) | bit(options.stack_depth.get() > 0, 28);
    }

    uint64_t hash() const {
      return mix(op_and_labels_ + traits_ + dtypes_, source_and_subscope_ + stack_and_scope_);
    }

    bool operator==(const Signature& other) const {
      return ((table_id_ ^ other.table_id_) | (op_and_labels_ ^ other.op_and_labels_) |
              (source_and_subscope_ ^ other.source_and_subscope_) |
              (stack_and_scope_ ^ other.stack_and_scope_) | (dtypes_ ^ other.dtypes_) |
              (traits_ ^ other.traits_)) == 0;
    }

   private:
    uint64_t table_id_ = 0;
    uint64_t op_and_labels_ = 0;
    uint64_t source_and_subscope_ = 0;
    uint64_t stack_and_scope_ = 0;
    uint64_t dtypes_ = 0;
    uint64_t traits_ = 0;
  };

  Signature signature;
  Record* record = nullptr;
};

}  // namespace opprof::api
