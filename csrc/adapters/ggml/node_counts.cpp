#include "adapters/ggml/node_counts.h"

#include "opprof_cache.h"

namespace opprof::ggml {
namespace {

opprof_far_bytes touch_whole(const Library& ggml, const Tensor& tensor) {
  const auto span_bytes = static_cast<int64_t>(ggml.nbytes(&tensor));
  // Most of what a view of the KV cache spans may lie between its rows.
  if (span_bytes < OPPROF_LEAST_TOUCHED_BYTES || span_bytes > ggml.bytes_of(tensor)) return {};
  return opprof_touch(tensor.data, span_bytes);
}

}  // namespace

void NodeCounts::add_work_and_wait(const WorkAndWait& times) {
  for (const opprof_count& count : times.counts()) add(count.counter, count.amount);
}

void NodeCounts::add_threads(size_t threads) {
  static const opprof_counter pool_threads = opprof_define_counter("pool_threads");
  static const opprof_counter pool_calls = opprof_define_counter("pool_calls");
  add(pool_threads, static_cast<int64_t>(threads));
  add(pool_calls, 1);
}

void NodeCounts::add_sources(const Library& ggml, Step step, const Row& row) {
  static const opprof_counter past_l2 = opprof_define_counter("past_l2_bytes");
  static const opprof_counter past_l3 = opprof_define_counter("past_l3_bytes");
  if (!row.reads_inputs_whole || row.cost.bytes_in + row.cost.bytes_out < OPPROF_LEAST_TOUCHED_BYTES) return;
  opprof_far_bytes sum{};
  for (const Tensor* input : inputs_of(ggml, step)) {
    const opprof_far_bytes far = touch_whole(ggml, *input);
    sum = {sum.past_l2 + far.past_l2, sum.past_l3 + far.past_l3};
  }
  if (row.cost.bytes_out == ggml.bytes_of(*step.last)) touch_whole(ggml, *step.last);
  if (sum.past_l2 > 0) add(past_l2, sum.past_l2);
  if (sum.past_l3 > 0) add(past_l3, sum.past_l3);
}

}  // namespace opprof::ggml
