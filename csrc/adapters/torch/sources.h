// The counters that say which limits a call is held against: its threads, and where its data came from.
#pragma once

#include <ATen/Parallel.h>

#include <string_view>

#include "opprof_sources.h"
#include "signature.h"

namespace opprof::pytorch {

// One thread's. Each function gives counts that hold until the next call.
class Sources {
 public:
  // `earlier` are the call's other counts.
  std::span<const opprof_count> of(const opprof_aten_call& call, bool reads_whole,
                                   std::span<const opprof_count> earlier) {
    begin();
    counts_.insert(counts_.end(), earlier.begin(), earlier.end());
    const auto note_all = [this](const opprof_aten_value* values, size_t count, bool is_read) {
      for (const opprof_aten_value& value : std::span(values, count)) {
        for (uint32_t at = 0; value.tensors != nullptr && at < value.count; ++at) {
          // Packed weights have no address.
          if (value.tensors[at].address != 0) note(value.tensors[at], is_read);
        }
      }
    };
    if (reads_whole) note_all(call.arguments, call.argument_count, true);
    note_all(call.results, reads_whole ? call.result_count : 0, false);
    return counts_;
  }

  std::span<const opprof_count> of_repeat(const Signature& signature, bool reads_whole,
                                          c10::ArrayRef<c10::IValue> results) {
    begin();
    if (!reads_whole) return counts_;
    for (const Signature::Extent& extent : signature.extents()) note_extent(extent, true);
    for (const c10::IValue& result : results) {
      if (!result.isTensor() || !result.toTensor().defined()) continue;
      const c10::TensorImpl& tensor = *result.toTensor().unsafeGetTensorImpl();
      if (form_of(tensor) == Form::kPlain) note_extent(Signature::extent_of(tensor), false);
    }
    return counts_;
  }

 private:
  void begin() {
    counts_.clear();
    counts_.push_back({threads_, at::get_num_threads()});
    counts_.push_back({calls_, 1});
  }

  void note(const opprof_aten_tensor& tensor, bool is_read) {
    evidence::note_source(tensor, is_read, [this](std::string_view name, int64_t bytes) {
      counts_.push_back({name == "past_l2_bytes" ? past_l2_ : past_l3_, bytes});
    });
  }

  void note_extent(const Signature::Extent& extent, bool is_read) {
    const auto bytes = static_cast<int64_t>(extent.end - extent.begin);
    const int64_t step = 1;
    if (extent.has_wide_gaps) return;
    note({.address = extent.begin, .dims = &bytes, .strides = &step, .rank = 1, .item_bytes = 1}, is_read);
  }

  const opprof_counter threads_ = opprof_define_counter("pool_threads");
  const opprof_counter calls_ = opprof_define_counter("pool_calls");
  const opprof_counter past_l2_ = opprof_define_counter("past_l2_bytes");
  const opprof_counter past_l3_ = opprof_define_counter("past_l3_bytes");
  std::vector<opprof_count> counts_;
};

}  // namespace opprof::pytorch
