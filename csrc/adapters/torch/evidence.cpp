#include "evidence.h"

#include <span>

namespace opprof::pytorch {
namespace {

template <class Visit>
void for_each_single_tensor(const opprof_aten_value* values, size_t count, const Visit& visit) {
  for (const opprof_aten_value& value : std::span(values, count)) {
    if (value.kind == OPPROF_ATEN_TENSOR) visit(*value.tensors);
  }
}

}  // namespace

void Evidence::add_to(opprof_work& work, const OpSpec& spec, const Operands& operands, uint32_t line) {
  if (work.bytes_in + work.bytes_out < evidence::kLeastCallBytes) return;
  const opprof_aten_call& call = operands.call();
  const auto adds = [this](const char* name, int64_t amount) { add(name, amount); };
  const auto walks = [this](const opprof_aten_tensor& tensor) { walked_.push_back(tensor); };
  counts_.clear();
  walked_.clear();
  if (spec.work == OPPROF_ATEN_REDUCTION) for_each_single_tensor(call.arguments, 1, walks);
  if (spec.work == OPPROF_ATEN_ELEMENTWISE) {
    for_each_single_tensor(call.arguments, call.argument_count, walks);
    for_each_single_tensor(call.results, call.result_count, walks);
  }
  evidence::note_walk(walked_.data(), walked_.size(), adds);
  if (spec.is_power && call.arguments[1].kind != OPPROF_ATEN_TENSOR) {
    evidence::note_exponent(call.arguments[1].number, adds);
  }
  if (line != 0) follow_results(spec, call, line);
  work.counts = counts_.data();
  work.count_size = counts_.size();
}

void Evidence::add_transfer(opprof_work& work, bool to_host) {
  counts_.clear();
  add(to_host ? "to_host_bytes" : "to_device_bytes", std::max<int64_t>(work.bytes_in, 0));
  work.counts = counts_.data();
  work.count_size = counts_.size();
}

void Evidence::follow_results(const OpSpec& spec, const opprof_aten_call& call, uint32_t line) {
  const auto adds = [this](const char* name, int64_t amount) { add(name, amount); };
  const evidence::Place place{line, -1};
  for_each_single_tensor(call.arguments, call.argument_count, [&](const opprof_aten_tensor& tensor) {
    results_.note_read(tensor.address, place, adds);
  });
  if (!spec.written.empty()) return;
  for_each_single_tensor(call.results, call.result_count, [&](const opprof_aten_tensor& tensor) {
    results_.note_new(tensor.address, tensor.elements * tensor.item_bytes, place, adds);
  });
}

void Evidence::add(const char* name, int64_t amount) {
  opprof_counter& counter = counters_[name];
  if (counter == 0) counter = opprof_define_counter(name);
  counts_.push_back({counter, amount});
}

}  // namespace opprof::pytorch
