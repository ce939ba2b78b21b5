// A program makes the same calls again and again. One that was seen before goes straight to its record.
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>

#include "observer.h"
#include "wanted_results.h"

namespace opprof::pytorch {
namespace {

// Some evidence depends on the values, so one in this many calls that could have it is looked at afresh.
constexpr uint8_t kCallsBetweenLooks = 32;

bool has_large_result(const opprof_aten_call& call) {
  for (const opprof_aten_value& value : std::span(call.results, call.result_count)) {
    for (const opprof_aten_tensor& tensor :
         std::span(value.tensors, value.tensors != nullptr ? value.count : 0)) {
      if (tensor.elements * tensor.item_bytes >= evidence::kLeastResultBytes) return true;
    }
  }
  return false;
}

}  // namespace

// All that the call's record and figures depend on. Autocast, grad mode and the default dtype decide results.
uint64_t Observer::key_of(const OpenCall& call, const c10::impl::LocalDispatchKeySet& keys) const {
  const auto pair = [](uint64_t low, uint64_t high) { return low | (high << 32U); };
  const auto default_dtype = static_cast<uint64_t>(c10::get_default_dtype_as_scalartype());
  const uint64_t modes = (default_dtype << 1U) | (c10::GradMode::is_enabled() ? 1 : 0);
  const uint64_t what =
      mix(mix(call.signature.hash(), reinterpret_cast<uintptr_t>(call.spec)), bits_of(keys.excluded_));
  const uint64_t where =
      mix(mix(pair(call.context.stack, call.subscope()), pair(call.place.scope, call.labels)),
          pair(call.source(), modes | (around_.wants << 8U) | (around_.stack_depth << 16U)));
  return mix(mix(what, around_.table), where) | 1U;
}

// False if the call has to be described.
bool Observer::begin_repeat(OpenCall& call, const at::RecordFunction& function) {
  KnownCall* const known = known_calls_.find(call.key);
  if (known == nullptr || known->call.record == nullptr) {
    call.has_small_results = known != nullptr && known->has_small_results;
    return false;
  }
  call.has_small_results = true;
  call.is_large = known->is_large;
  // It may be reading a temporary of its own line.
  if (call.is_large && (call.place.stack == line_of_large_result_ || ++known->repeats == kCallsBetweenLooks))
    return false;
  call.reads_whole = known->reads_whole;
  if (call.is_large && call.reads_whole) ask_for_results(function);
  call.children = known->children;
  call.is_repeat = true;
  ++depth_;
  call.gil_switches = gil_switches();
  opprof_begin_repeat(&call.repeat, around_.thread, &known->call, call.children != Children::kHidden);
  return true;
}

void Observer::end_repeat(OpenCall& call, c10::ArrayRef<c10::IValue> results, bool failed) {
  std::span<const opprof_count> counts;
  if (call.is_large && !failed) counts = sources_.of_repeat(call.signature, call.reads_whole, results);
  opprof_end_repeat(&call.repeat, failed ? OPPROF_RAISED : OPPROF_RETURNED, call.waited_for_gil,
                    counts.data(), counts.size());
  call.is_repeat = false;
  --depth_;
}

// For a call that has been recorded, with its results.
void Observer::remember(const OpenCall& call, const opprof_work& work, const opprof_known_call& recorded,
                        bool had_children) {
  const bool is_large = !had_children && work.bytes_in + work.bytes_out >= evidence::kLeastCallBytes;
  // A large result is followed to whatever reads it, and its page faults are counted.
  const bool has_small_results = !is_large || !has_large_result(call.operands.call());
  if (!has_small_results) line_of_large_result_ = call.place.stack;
  if (call.key == 0 || call.place.epoch != cached_epoch_) return;
  // Nothing is known of what decides the results of another library's kernel.
  const bool is_predictable = call.spec->handle || call.spec->model != nullptr;
  const bool can_repeat =
      has_small_results && is_predictable && !call.depends_on_values && !call.has_evidence;
  KnownCall known{recorded, call.children, is_large, call.reads_whole, has_small_results, 0};
  if (!can_repeat) known.call.record = nullptr;
  known_calls_.put(call.key, known);
}

}  // namespace opprof::pytorch
